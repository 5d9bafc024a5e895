add_executable(ck-compile ck-compile.cpp)
target_link_libraries(ck-compile PRIVATE CKCompiler)
