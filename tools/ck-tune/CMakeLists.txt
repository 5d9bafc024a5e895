add_executable(ck-tune ck-tune.cpp)
target_link_libraries(ck-tune PRIVATE CKTuner)
