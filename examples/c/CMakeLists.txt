cmake_minimum_required(VERSION 3.25)
project(ck-c-example C)

find_package(CK REQUIRED)

add_executable(compile_and_run compile_and_run.c scaled_product.c)
target_link_libraries(compile_and_run PRIVATE ck::C)

add_executable(run_only run_only.c scaled_product.c)
target_link_libraries(run_only PRIVATE ck::RuntimeC)
