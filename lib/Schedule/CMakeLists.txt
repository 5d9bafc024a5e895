ck_mlir_library(CKSchedule Config.cpp KernelSetup.cpp SetTarget.cpp)
