ck_mlir_library(CKPictures Layouts.cpp Partition.cpp Svg.cpp LINK CKCompiler)
