if(CK_ENABLE_COMPILER)
  ck_unittest(RepeatabilityTest RepeatabilityTest.cpp LINK CKCompiler CKRuntime CKSimulator)
endif()
