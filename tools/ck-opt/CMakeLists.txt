add_executable(ck-opt ck-opt.cpp)
target_link_libraries(ck-opt PRIVATE CKCompiler)
