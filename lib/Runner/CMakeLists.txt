ck_library(CKRunner FunctionJob.cpp RawJob.cpp Runner.cpp LINK CKRuntime CKSimulator)
