if(CK_ENABLE_COMPILER)
  ck_unittest(ReferenceTest ReferenceTest.cpp LINK CKReference)
endif()
