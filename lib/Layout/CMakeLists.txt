ck_library(CKLayout Distribution.cpp Index.cpp Raked.cpp Redistribution.cpp Resolve.cpp
  SharedLayout.cpp View.cpp)
