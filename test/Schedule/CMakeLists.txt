if(CK_ENABLE_COMPILER)
  ck_unittest(CostModelTest CostModelTest.cpp LINK CKSchedule)
endif()
