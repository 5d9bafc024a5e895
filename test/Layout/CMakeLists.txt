ck_unittest(LayoutTests DistributionTest.cpp IndexTest.cpp SharedLayoutTest.cpp ViewTest.cpp
  LINK CKTarget)
