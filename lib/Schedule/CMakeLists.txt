ck_mlir_library(CKSchedule 
  Choose.cpp Config.cpp KernelSetup.cpp Predict.cpp Problems.cpp SavedConfigs.cpp Search.cpp
  SetTarget.cpp Workgroup.cpp)
