// The vector ALU's integer and bitwise instructions.

#include "LaneFunction.h"

#include <limits>

using namespace ck::sim;

namespace {

template <typename T>
T saturate(i64 value) {
  return std::clamp<i64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

template <typename T>
T median(T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

i64 multiplyI24(u32 a, u32 b) { return llvm::SignExtend64<24>(a) * llvm::SignExtend64<24>(b); }
u64 multiplyU24(u32 a, u32 b) { return u64{a & 0xffffff} * (b & 0xffffff); }
u32 distance(u32 a, u32 b) { return std::max(a, b) - std::min(a, b); }

/// Each byte of the selector picks a byte of `bytes`, one of four sign bits, or a constant.
u32 permuteBytes(u64 bytes, u32 selectors) {
  u32 result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    u32 selector = selectors >> shift & 0xff;
    u32 byte = selector < 8     ? bytes >> selector * 8 & 0xff
               : selector < 12  ? (bytes >> ((selector - 8) * 16 + 15) & 1) * 0xff
               : selector == 12 ? 0
                                : 0xff;
    result |= byte << shift;
  }
  return result;
}

/// Bit `4a + 2b + c` of the table is the result for those three bits.
u32 lookUpBits(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (unsigned row = 0; row < 8; ++row)
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

/// Bits 0 and 1 of `signs` say whether the elements of `a` and of `b` are signed.
template <unsigned Bits>
i64 dot(u32 a, u32 b, u32 signs) {
  auto element = [](u32 word, unsigned shift, bool isSigned) -> i64 {
    return isSigned ? llvm::SignExtend64<Bits>(word >> shift) : word >> shift & ((1U << Bits) - 1);
  };
  i64 sum = 0;
  for (unsigned shift = 0; shift < 32; shift += Bits)
    sum += element(a, shift, signs & 1) * element(b, shift, signs & 2);
  return sum;
}

template <typename T>
constexpr auto compare = [](T a, T b, u32 holds) { return (relation::between(a, b) & holds) != 0; };
template <typename T>
constexpr auto minimum = [](T a, T b) { return std::min(a, b); };
template <typename T>
constexpr auto maximum = [](T a, T b) { return std::max(a, b); };
template <typename T>
constexpr auto minimum3 = [](T a, T b, T c) { return std::min(std::min(a, b), c); };
template <typename T>
constexpr auto maximum3 = [](T a, T b, T c) { return std::max(std::max(a, b), c); };
template <typename T>
constexpr auto median3 = [](T a, T b, T c) { return median(a, b, c); };
template <typename T>
constexpr auto minThenMax = [](T a, T b, T c) { return std::max(std::min(a, b), c); };
template <typename T>
constexpr auto maxThenMin = [](T a, T b, T c) { return std::min(std::max(a, b), c); };
template <typename T>
constexpr auto addSaturating = [](T a, T b) { return saturate<T>(i64{a} + b); };
template <typename T>
constexpr auto subtractSaturating = [](T a, T b) { return saturate<T>(i64{a} - b); };

constexpr LaneEntry instructions[] = {
    {"mov_b16", [](u16 a) { return a; }},
    {"mov_b32 accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32", [](u32 a) { return a; }},
    {"mov_b64", [](u64 a) { return a; }},
    {"cndmask_b16", [](u16 a, u16 b, bool pick) { return pick ? b : a; }},
    {"cndmask_b32", [](u32 a, u32 b, bool pick) { return pick ? b : a; }},
    {"cvt_u32_u16", [](u16 a) -> u32 { return a; }},
    {"cvt_i32_i16", [](i16 a) -> i32 { return a; }},
    {"pack_b32_f16", [](u16 a, u16 b) { return u32{b} << 16 | a; }},
    {"cvt_pk_u16_u32", [](u32 a, u32 b) { return u32{saturate<u16>(b)} << 16 | saturate<u16>(a); }},
    {"cvt_pk_i16_i32",
     [](i32 a, i32 b) -> u32 { return saturate<i16>(b) << 16 | (saturate<i16>(a) & 0xffff); }},

    {"add_u32 add_nc_u32 add_i32 add_nc_i32", [](u32 a, u32 b) { return a + b; }},
    {"sub_u32 sub_nc_u32 sub_i32 sub_nc_i32", [](u32 a, u32 b) { return a - b; }},
    {"subrev_u32 subrev_nc_u32", [](u32 a, u32 b) { return b - a; }},
    {"add_u16 add_nc_u16 add_i16 add_nc_i16", [](u16 a, u16 b) -> u16 { return a + b; }},
    {"sub_u16 sub_nc_u16 sub_i16 sub_nc_i16", [](u16 a, u16 b) -> u16 { return a - b; }},
    {"subrev_u16", [](u16 a, u16 b) -> u16 { return b - a; }},
    {"add_u32:clamp add_nc_u32:clamp", addSaturating<u32>},
    {"add_i32:clamp add_nc_i32:clamp", addSaturating<i32>},
    {"add_u16:clamp add_nc_u16:clamp", addSaturating<u16>},
    {"add_i16:clamp add_nc_i16:clamp", addSaturating<i16>},
    {"sub_u32:clamp sub_nc_u32:clamp", subtractSaturating<u32>},
    {"subrev_u32:clamp subrev_nc_u32:clamp", [](u32 a, u32 b) { return b - std::min(a, b); }},
{"subrev_u16:clamp", [](u16 a, u16 b) -> u16 { return b - std::min(a, b); }},
{"sub_i32:clamp sub_nc_i32:clamp", subtractSaturating<i32>},
    {"sub_u16:clamp sub_nc_u16:clamp", subtractSaturating<u16>},
    {"sub_i16:clamp sub_nc_i16:clamp", subtractSaturating<i16>},
    {"add_co_u32", [](u32 a, u32 b) { return addWithCarry(a, b, false); }},
    {"sub_co_u32", [](u32 a, u32 b) { return subtractWithBorrow(a, b, false); }},
    {"subrev_co_u32", [](u32 a, u32 b) { return subtractWithBorrow(b, a, false); }},
    {"addc_co_u32 add_co_ci_u32", [](u32 a, u32 b, bool c) { return addWithCarry(a, b, c); }},
    {"subb_co_u32 sub_co_ci_u32", [](u32 a, u32 b, bool c) { return subtractWithBorrow(a, b, c); }},
    {"subbrev_co_u32 subrev_co_ci_u32",
     [](u32 a, u32 b, bool c) { return subtractWithBorrow(b, a, c); }},
    {"add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; }},
    {"xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; }},
    {"sad_u32", [](u32 a, u32 b, u32 c) { return distance(a, b) + c; }},
    {"sad_u16",
     [](u32 a, u32 b, u32 c) {
       return distance(a & 0xffff, b & 0xffff) + distance(a >> 16, b >> 16) + c;
     }},
    {"sad_u8",
     [](u32 a, u32 b, u32 c) {
       for (unsigned shift = 0; shift < 32; shift += 8)
         c += distance(a >> shift & 0xff, b >> shift & 0xff);
       return c;
     }},
    {"lshl_add_u32", [](u32 a, u32 n, u32 c) { return (a << (n & 31)) + c; }},
    {"lshl_add_u64", [](u64 a, u32 n, u64 c) { return (a << (n & 7)) + c; }},
    {"add_lshl_u32", [](u32 a, u32 b, u32 n) { return (a + b) << (n & 31); }},

    {"mul_lo_u16", [](u16 a, u16 b) -> u16 { return u32{a} * b; }},
    {"mul_lo_u32", [](u32 a, u32 b) { return a * b; }},
    {"mul_hi_u32", [](u32 a, u32 b) { return llvm::Hi_32(u64{a} * b); }},
    {"mul_hi_i32", [](i32 a, i32 b) { return llvm::Hi_32(i64{a} * b); }},
    {"mul_u32_u24", [](u32 a, u32 b) -> u32 { return multiplyU24(a, b); }},
    {"mul_i32_i24", [](u32 a, u32 b) -> u32 { return multiplyI24(a, b); }},
    {"mul_hi_u32_u24", [](u32 a, u32 b) { return llvm::Hi_32(multiplyU24(a, b)); }},
    {"mul_hi_i32_i24", [](u32 a, u32 b) { return llvm::Hi_32(multiplyI24(a, b)); }},
    {"mad_u32_u24", [](u32 a, u32 b, u32 c) -> u32 { return multiplyU24(a, b) + c; }},
    {"mad_i32_i24", [](u32 a, u32 b, u32 c) -> u32 { return multiplyI24(a, b) + c; }},
    {"mad_u16 mad_i16 mad_legacy_u16 mad_legacy_i16",
     [](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; }},
    {"mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; }},
    {"mad_i32_i16", [](i16 a, i16 b, u32 c) { return a * b + c; }},
    {"mad_u64_u32 mad_co_u64_u32",
     [](u32 a, u32 b, u64 c) { return Flagged<u64>{u64{a} * b + c, u64{a} * b > ~c}; }},
    {"mad_i64_i32 mad_co_i64_i32",
     [](i32 a, i32 b, i64 c) {
       // The flag is bit 64 of the sum.
       i64 sum = 0;
       bool overflows = llvm::AddOverflow(i64{a} * b, c, sum);
       return Flagged<i64>{sum, (sum < 0) != overflows};
     }},
    {"dot2_i32_i16 dot2c_i32_i16", [](u32 a, u32 b, u32 c) -> u32 { return dot<16>(a, b, 3) + c; }},
    {"dot2_u32_u16", [](u32 a, u32 b, u32 c) -> u32 { return dot<16>(a, b, 0) + c; }},
    {"dot4_i32_i8 dot4c_i32_i8", [](u32 a, u32 b, u32 c) -> u32 { return dot<8>(a, b, 3) + c; }},
    {"dot4_u32_u8", [](u32 a, u32 b, u32 c) -> u32 { return dot<8>(a, b, 0) + c; }},
    {"dot4_i32_iu8", [](u32 a, u32 b, u32 c, u32 signs) -> u32 { return dot<8>(a, b, signs) + c; }},
    {"dot8_i32_i4 dot8c_i32_i4", [](u32 a, u32 b, u32 c) -> u32 { return dot<4>(a, b, 3) + c; }},
    {"dot8_u32_u4", [](u32 a, u32 b, u32 c) -> u32 { return dot<4>(a, b, 0) + c; }},
    {"dot8_i32_iu4", [](u32 a, u32 b, u32 c, u32 signs) -> u32 { return dot<4>(a, b, signs) + c; }},

    {"not_b16", [](u16 a) -> u16 { return ~a; }},
    {"not_b32", [](u32 a) { return ~a; }},
    {"and_b16", [](u16 a, u16 b) -> u16 { return a & b; }},
    {"and_b32", [](u32 a, u32 b) { return a & b; }},
    {"or_b16", [](u16 a, u16 b) -> u16 { return a | b; }},
    {"or_b32", [](u32 a, u32 b) { return a | b; }},
    {"xor_b16", [](u16 a, u16 b) -> u16 { return a ^ b; }},
    {"xor_b32", [](u32 a, u32 b) { return a ^ b; }},
    {"xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); }},
    {"or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; }},
    {"xor3_b32", [](u32 a, u32 b, u32 c) { return a ^ b ^ c; }},
    {"and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; }},
    {"lshl_or_b32", [](u32 a, u32 n, u32 c) { return a << (n & 31) | c; }},
    {"bitop3_b16",
     [](u16 a, u16 b, u16 c, u32 table) -> u16 { return lookUpBits(a, b, c, table); }},
    {"bitop3_b32", [](u32 a, u32 b, u32 c, u32 table) { return lookUpBits(a, b, c, table); }},
    {"lshlrev_b16", [](u16 n, u16 a) -> u16 { return a << (n & 15); }},
    {"lshrrev_b16", [](u16 n, u16 a) -> u16 { return a >> (n & 15); }},
    {"ashrrev_i16", [](u16 n, i16 a) -> i16 { return a >> (n & 15); }},
    {"lshlrev_b32", [](u32 n, u32 a) { return a << (n & 31); }},
    {"lshrrev_b32", [](u32 n, u32 a) { return a >> (n & 31); }},
    {"ashrrev_i32", [](u32 n, i32 a) { return a >> (n & 31); }},
    {"lshlrev_b64", [](u32 n, u64 a) { return a << (n & 63); }},
    {"lshrrev_b64", [](u32 n, u64 a) { return a >> (n & 63); }},
    {"ashrrev_i64", [](u32 n, i64 a) { return a >> (n & 63); }},
    {"ashr_pk_i8_i32",
     [](i32 a, i32 b, u32 n) -> u16 {
       return saturate<int8_t>(b >> (n & 31)) << 8 | (saturate<int8_t>(a >> (n & 31)) & 0xff);
     }},
    {"ashr_pk_u8_i32",
     [](i32 a, i32 b, u32 n)
         -> u16 { return saturate<uint8_t>(b >> (n & 31)) << 8 | saturate<uint8_t>(a >> (n & 31)); }},
    {"sat_pk_u8_i16", [](i32 a) -> u16 { return saturate<uint8_t>(a >> 16) << 8 | saturate<uint8_t>(static_cast<i16>(a)); }},
{"bfe_u32", [](u32 a, u32 n, u32 width) { return extractField(a, n & 31, width & 31); }},
    {"bfe_i32", [](i32 a, u32 n, u32 width) { return extractField(a, n & 31, width & 31); }},
    {"bfi_b32", [](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); }},
    {"bfm_b32", [](u32 width, u32 n) { return ((1U << (width & 31)) - 1) << (n & 31); }},
    {"bfrev_b32", [](u32 a) { return llvm::reverseBits(a); }},
    {"alignbit_b32", [](u32 a, u32 b, u16 n) -> u32 { return llvm::Make_64(a, b) >> (n & 31); }},
    {"alignbyte_b32", [](u32 a, u32 b, u16 n) -> u32 { return llvm::Make_64(a, b) >> n % 4 * 8; }},
    {"perm_b32", [](u32 a, u32 b, u32 pick) { return permuteBytes(llvm::Make_64(a, b), pick); }},
    {"bcnt_u32_b32", [](u32 a, u32 b) { return llvm::popcount(a) + b; }},
    {"ffbh_u32 clz_i32_u32", [](u32 a) { return leadingZeros(a); }},
    {"ffbl_b32 ctz_i32_b32", [](u32 a) { return trailingZeros(a); }},
    {"ffbh_i32 cls_i32", [](i32 a) { return leadingSigns(a); }},

    {"min_u16", minimum<u16>},
    {"min_i16", minimum<i16>},
    {"min_u32", minimum<u32>},
    {"min_i32", minimum<i32>},
    {"max_u16", maximum<u16>},
    {"max_i16", maximum<i16>},
    {"max_u32", maximum<u32>},
    {"max_i32", maximum<i32>},
    {"min3_u16", minimum3<u16>},
    {"min3_i16", minimum3<i16>},
    {"min3_u32", minimum3<u32>},
    {"min3_i32", minimum3<i32>},
    {"max3_u16", maximum3<u16>},
    {"max3_i16", maximum3<i16>},
    {"max3_u32", maximum3<u32>},
    {"max3_i32", maximum3<i32>},
    {"med3_u16", median3<u16>},
    {"med3_i16", median3<i16>},
    {"med3_u32", median3<u32>},
    {"med3_i32", median3<i32>},
    {"minmax_u32", minThenMax<u32>},
    {"minmax_i32", minThenMax<i32>},
    {"maxmin_u32", maxThenMin<u32>},
    {"maxmin_i32", maxThenMin<i32>},

    {"cmp_u16", compare<u16>},
    {"cmp_i16", compare<i16>},
    {"cmp_u32", compare<u32>},
    {"cmp_i32", compare<i32>},
    {"cmp_u64", compare<u64>},
    {"cmp_i64", compare<i64>},
};

} // namespace

llvm::ArrayRef<LaneEntry> ck::sim::integerInstructions() { return instructions; }
