cmake_minimum_required(VERSION 3.25)
project(ck-host-example CXX)

find_package(CK REQUIRED COMPONENTS MLIR)

add_executable(host_compiler host_compiler.cpp)
target_link_libraries(host_compiler PRIVATE ck::Compiler)
