# ck_mlir._native holds the compiler, the runtime, the simulator and the tools. LLVM and MLIR are
# linked into it and hidden: a wheel then needs neither installed, and can share a process with the
# other copies in torch-mlir, Triton and IREE.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(ck-python NB_SUPPRESS_WARNINGS NOMINSIZE native/BindCompiler.cpp
  native/BindRuntime.cpp native/DLPack.cpp native/Function.cpp native/Progress.cpp
  native/Tensor.cpp native/Workspace.cpp)
set_target_properties(ck-python PROPERTIES OUTPUT_NAME _native)

get_property(ours GLOBAL PROPERTY CK_LIBRARIES)
ck_link_privately(ck-python ${ours})

install(TARGETS ck-python LIBRARY DESTINATION ck_mlir COMPONENT python EXCLUDE_FROM_ALL)
if(TARGET CKHsa)
  add_dependencies(ck-python CKHsa)
  install(TARGETS CKHsa LIBRARY DESTINATION ck_mlir/libexec/ck-sim COMPONENT python EXCLUDE_FROM_ALL)
endif()
