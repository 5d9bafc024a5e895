ck_mlir_library(CKCompiler Backend.cpp CompilePass.cpp Compiler.cpp EmitBinary.cpp HostScalars.cpp
  PlanLaunches.cpp
  LINK CKCodeObject CKLinalgToCK CKToLanes CKTransforms)
