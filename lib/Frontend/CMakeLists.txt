ck_mlir_library(CKFrontend
  Attention/Axes.cpp Attention/Decompose.cpp Attention/FindAttention.cpp Attention/Fusable.cpp
  Attention/Nest.cpp Attention/PageChecks.cpp Attention/PrepareAttention.cpp
  Attention/Renormalize.cpp Attention/Score.cpp Attention/Softmax.cpp Attention/TensorMasks.cpp
  Attention/Trace.cpp
  Normalize/Assertions.cpp Normalize/ContractionOrder.cpp Normalize/Elements.cpp
  Normalize/Gradients.cpp Normalize/IndexChecks.cpp
  Normalize/MemRefsToTensors.cpp Normalize/Normalize.cpp Normalize/Packing.cpp
  Normalize/SplitResults.cpp Normalize/Subtractions.cpp Normalize/SymbolicSizes.cpp
  Normalize/TableChecks.cpp
  LINK CKAnalysis)
add_subdirectory(Import)

# It forms the kernels of a copy of the module, to learn how they read their weights.
ck_mlir_library(CKPreshuffle
  Preshuffle/Preshuffle.cpp Preshuffle/Weights.cpp
  LINK CKFusion CKTransforms)
