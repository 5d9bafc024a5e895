# What every target of the project is compiled with.
add_library(CKOptions INTERFACE)
target_include_directories(CKOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(CKOptions SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(CKOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  # libstdc++ 12 calls a function that it deprecates, from inside std::stable_sort.
  -Wno-deprecated-declarations
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)

# ck_library(<name> <source>... [LINK <library>...])
#
# A static library. It leaves LLVM's own symbols to the final link, so that the layers without MLIR
# can go with either libLLVM.so or the few static components that they use.
function(ck_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK")
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC CKOptions ${ARG_LINK})
endfunction()

# ck_mlir_library(<name> <source>... [LINK <library>...])
#
# A library that uses the dialect. All of them share CKDialect's precompiled header.
function(ck_mlir_library name)
  ck_library(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC CKDialect)
  target_precompile_headers(${name} REUSE_FROM CKDialect)
endfunction()
