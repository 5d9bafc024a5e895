// A layer of eight experts. The tokens are sorted by expert, and %ends says where each one's stop.
func.func @main(%tokens: tensor<?x256xf16>, %experts: tensor<8x384x256xf16>, %ends: tensor<8xi32>)
    -> tensor<?x384xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %tokens, %c0 : tensor<?x256xf16>
  %empty = tensor.empty(%m) : tensor<8x?x384xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8x?x384xf32>) -> tensor<8x?x384xf32>
  %all = linalg.contract
      indexing_maps = [affine_map<(g, m, n, k) -> (m, k)>, affine_map<(g, m, n, k) -> (g, n, k)>,
                       affine_map<(g, m, n, k) -> (g, m, n)>]
      ins(%tokens, %experts : tensor<?x256xf16>, tensor<8x384x256xf16>)
      outs(%zeros : tensor<8x?x384xf32>) -> tensor<8x?x384xf32>
  %own = ck.pick_rows %all by %ends : tensor<8x?x384xf32>, tensor<8xi32> -> tensor<?x384xf32>
  return %own : tensor<?x384xf32>
}
