ck_library(CKRuntime Array.cpp BufferLayout.cpp Call.cpp DeviceCall.cpp ElementType.cpp Hip.cpp Npy.cpp
  LINK CKCodeObject ${CMAKE_DL_LIBS})
