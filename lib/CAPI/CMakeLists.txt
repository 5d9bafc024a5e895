# Two shared libraries, of which a program links one. libck-runtime keeps the little of LLVM that it
# needs to itself. libck has the same functions and all the others, and uses libLLVM and libMLIR.

add_library(CKRuntimeAPI OBJECT Runtime.cpp)
target_link_libraries(CKRuntimeAPI PUBLIC CKRuntime)

# ck_c_library(<target> <file name> <library>...)
function(ck_c_library target name)
  add_library(${target} SHARED)
  # GNU ld needs our archives to come before LLVM's.
  target_link_libraries(${target} PRIVATE CKRuntimeAPI CKRuntime CKCodeObject ${ARGN})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} DEFINE_SYMBOL ""
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  ck_install(${target})
endfunction()

ck_c_library(CKRuntimeC ck-runtime LLVMObject LLVMBinaryFormat LLVMSupport)

ck_c_library(CKC ck CKSimulator LLVM)
target_sources(CKC PRIVATE Simulator.cpp)
if(CK_ENABLE_COMPILER)
  target_sources(CKC PRIVATE Compiler.cpp)
  target_link_libraries(CKC PRIVATE CKCompiler)
  target_precompile_headers(CKC REUSE_FROM CKDialect)
endif()
