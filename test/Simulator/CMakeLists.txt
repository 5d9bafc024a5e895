ck_unittest(SimulatorTest ArbitraryCodeTest.cpp MemoryTest.cpp LINK CKSimulator)
