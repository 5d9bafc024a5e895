ck_mlir_library(CKTransforms
  AllocateLds.cpp Combine.cpp Distribute.cpp Partition.cpp PlaceBarriers.cpp Prefetch.cpp Stage.cpp
  Sums.cpp Tile.cpp
  LINK CKSchedule)
