ck_library(CKLayout Distribution.cpp Index.cpp Raked.cpp Redistribution.cpp SharedLayout.cpp View.cpp)
