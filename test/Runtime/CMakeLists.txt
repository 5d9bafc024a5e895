ck_unittest(RuntimeTest CallTest.cpp ElementTypeTest.cpp LINK CKRuntime)

# An application's view of the runtime: a few static components of LLVM, and no libLLVM.so.
ck_test_program(ck-test-embed ck-test-embed.cpp
  LINK CKRuntime CKCodeObject LLVMObject LLVMBinaryFormat LLVMSupport)

# The stand-in for HIP is compiled against HIP 5's own header, which checks its signatures.
find_path(CK_HIP_INCLUDE_DIR hip/hip_runtime_api.h)
find_library(CK_HIP_5_LIBRARY libamdhip64.so.5)
if(CK_HIP_INCLUDE_DIR AND CK_HIP_5_LIBRARY)
  add_library(FakeHip SHARED FakeHip.cpp)
  target_link_libraries(FakeHip PRIVATE CKSimulator LLVM)
  target_include_directories(FakeHip SYSTEM PRIVATE ${CK_HIP_INCLUDE_DIR})
  target_compile_definitions(FakeHip PRIVATE __HIP_PLATFORM_AMD__)
  set_target_properties(FakeHip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/fake-hip)
  add_dependencies(test-programs FakeHip)
endif()
