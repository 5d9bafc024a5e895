// A product of 2 x 2 tiles, whose k is 15 steps of 32 and 20 more.

func.func @main(%a: memref<128x512xf16>, %c: memref<128x128xf32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %c500 = arith.constant 500 : index
  %in = ck.buffer %a : memref<128x512xf16> -> !ck.view<128x500xf16>
  %out = ck.buffer %c : memref<128x128xf32> -> !ck.view<128x128xf32>
  ck.kernel "k" grid(%c2, %c2) {
  ^bb0(%i: index, %j: index):
    %row = arith.muli %i, %c64 : index
    %column = arith.muli %j, %c64 : index
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %c500 step %c32 iter_args(%partial = %zero) -> tensor<64x64xf32> {
      %x = ck.load %in[%row, %k] : !ck.view<128x500xf16> -> tensor<64x32xf16>
      %y = ck.load %in[%column, %k] : !ck.view<128x500xf16> -> tensor<64x32xf16>
      %next = ck.mma %x, %y, %partial : tensor<64x32xf16>, tensor<64x32xf16> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    ck.store %sum, %out[%row, %column] : tensor<64x64xf32>, !ck.view<128x128xf32>
  }
  return
}
