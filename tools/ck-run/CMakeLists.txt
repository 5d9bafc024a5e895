add_executable(ck-run ck-run.cpp)
target_link_libraries(ck-run PRIVATE CKRunner LLVM)
