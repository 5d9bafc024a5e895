ck_mlir_library(CKLinalgToCK
  LinalgToCK/Access.cpp LinalgToCK/FormKernels.cpp LinalgToCK/KernelBuilder.cpp
  LinalgToCK/LoopGroups.cpp LinalgToCK/MemRefsToTensors.cpp LinalgToCK/ScalarRegion.cpp
  LinalgToCK/Shapes.cpp)
