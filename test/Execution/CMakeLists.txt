if(CK_ENABLE_COMPILER)
  ck_unittest(HugeBuffersTest HugeBuffersTest.cpp LINK CKCompiler CKRuntime CKSimulator)
endif()
