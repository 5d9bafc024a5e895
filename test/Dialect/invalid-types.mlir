// What is wrong with a type or an attribute is named.

// RUN: ck-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{i8, i4, i2 or i1, not 'index'}}
!t = !ck.view<4xindex>

// -----

// expected-error @below {{a view's sizes must be under 2^31}}
!t = !ck.view<2147483648xf16>

// -----

// expected-error @below {{a view of LDS needs a static shape}}
!t = !ck.view<?xf16, lds>

// -----

// expected-error @below {{expected 'lds'}}
!t = !ck.view<4xf16, global>

// -----

// expected-error @below {{expected 'copies' or a dimension from d0 to d15}}
#d = #ck.distribution<wave = [], lane = [d16:4*1], register = []>

// -----

// expected-error @below {{expected 'copies' or a dimension from d0 to d15}}
#d = #ck.distribution<wave = [], lane = [rows:4*1], register = []>

// -----

// expected-error @below {{a digit's size and stride must be from 1 to}}
#d = #ck.distribution<wave = [], lane = [d0:0*1], register = []>

// -----

// expected-error @below {{the digits count past}}
#d = #ck.distribution<wave = [], lane = [d0:2048*1, d1:1024*1], register = []>

// -----

// expected-error @below {{registers cannot hold copies}}
#d = #ck.distribution<wave = [], lane = [], register = [copies:2]>

// -----

// expected-error @below {{d0 needs a digit of stride 4 next, but has one of stride 8}}
#d = #ck.distribution<wave = [], lane = [d0:4*1], register = [d0:2*8]>

// -----

// expected-error @below {{d0 needs a digit of stride 4 next, but has one of stride 2}}
#d = #ck.distribution<wave = [], lane = [d0:4*1], register = [d0:2*2]>

// -----

// expected-error @below {{the distribution has more dimensions than the tile}}
!t = tensor<4xf16, #ck.distribution<wave = [], lane = [d0:4*1], register = [d1:2*1]>>

// -----

// expected-error @below {{the distribution covers 4 of the 5 elements along d0}}
!t = tensor<5xf16, #ck.distribution<wave = [], lane = [d0:4*1], register = []>>
