# ck_mlir._native holds the compiler, the runtime, the simulator and the tools. LLVM and MLIR are
# linked into it and hidden: a wheel then needs neither installed, and can share a process with the
# other copies in torch-mlir, Triton and IREE.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(ck-python NB_SUPPRESS_WARNINGS NOMINSIZE native/BindCompiler.cpp
  native/BindRuntime.cpp native/DLPack.cpp native/Function.cpp native/Tensor.cpp)
set_target_properties(ck-python PROPERTIES OUTPUT_NAME _native)

# Ours go by their files, since their targets would bring in libMLIR.so and libLLVM.so.
get_property(ours GLOBAL PROPERTY CK_LIBRARIES)
add_dependencies(ck-python ${ours})
list(TRANSFORM ours REPLACE ".+" "$<TARGET_FILE:\\0>")
file(GLOB upstream ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
target_link_libraries(ck-python PRIVATE CKOptions
  -Wl,--start-group ${ours} ${upstream} -Wl,--end-group z zstd ${CMAKE_DL_LIBS})
target_link_options(ck-python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

install(TARGETS ck-python LIBRARY DESTINATION ck_mlir COMPONENT python EXCLUDE_FROM_ALL)
