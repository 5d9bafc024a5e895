// Causal attention in which eight query heads share each head of K and V, with its log-sum-exp.
// The loops are K's heads, the query heads of each, the queries, the keys, and the two head sizes.

#query = affine_map<(h, g, m, n, d, e) -> (h, g, m, d)>
#key = affine_map<(h, g, m, n, d, e) -> (h, n, d)>
#value = affine_map<(h, g, m, n, d, e) -> (h, n, e)>
#output = affine_map<(h, g, m, n, d, e) -> (h, g, m, e)>
#row = affine_map<(h, g, m, n, d, e) -> (h, g, m)>

func.func @main(%q: tensor<2x8x200x64xf16>, %k: tensor<2x200x64xf16>, %v: tensor<2x200x64xf16>)
    -> (tensor<2x8x200x64xf16>, tensor<2x8x200xf32>) {
  %scale = arith.constant 0.125 : f32
  %masked = arith.constant 0xFF800000 : f32
  %output, %lse = ck.attention %q, %k, %v maps [#query, #key, #value, #output, #row]
      : (tensor<2x8x200x64xf16>, tensor<2x200x64xf16>, tensor<2x200x64xf16>)
      -> (tensor<2x8x200x64xf16>, tensor<2x8x200xf32>) {
  ^bb0(%product: f32):
    %query = ck.index 2
    %key = ck.index 3
    %visible = arith.cmpi sle, %key, %query : index
    %scaled = arith.mulf %product, %scale : f32
    %score = arith.select %visible, %scaled, %masked : f32
    ck.yield %score : f32
  }
  return %output, %lse : tensor<2x8x200x64xf16>, tensor<2x8x200xf32>
}
