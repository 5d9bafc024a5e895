ck_test_program(ck-test-link ck-test-link.cpp LINK CKCodeObject LLVM)
ck_test_program(ck-test-damage ck-test-damage.cpp LINK CKCodeObject LLVM)
ck_unittest(CodeObjectTest LaunchPlanTest.cpp LINK CKCodeObject)
