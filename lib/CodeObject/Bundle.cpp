// After the magic string comes a count of entries, and for each its offset, its size, and the
// length and text of its id. Numbers are 64 bits, little-endian.

#include "ck/CodeObject/Bundle.h"

#include "ck/CodeObject/CodeObject.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"

using namespace ck;
using namespace llvm;

static constexpr StringLiteral magic = "__CLANG_OFFLOAD_BUNDLE__", compressedMagic = "CCOB";
/// The bundler's own choice for HIP, so that a member can be mapped from the file.
static constexpr uint64_t memberAlignment = 4096;

bool ck::isCompiled(StringRef file) {
  return file.starts_with(ELF::ElfMagic) || file.starts_with(magic) ||
         file.starts_with(compressedMagic);
}

std::string ck::writeBundle(ArrayRef<BundleMember> members) {
  // The format wants an entry for the host, even an empty one.
  std::vector<std::pair<std::string, StringRef>> entries{{"host-x86_64-unknown-linux-gnu-", ""}};
  for (const BundleMember &member : members)
    entries.emplace_back("hipv4-amdgcn-amd-amdhsa--" + member.chip, member.codeObject);
  uint64_t offset = magic.size() + sizeof(uint64_t);
  for (const auto &[id, bytes] : entries)
    offset += 3 * sizeof(uint64_t) + id.size();

  std::string file = magic.str();
  raw_string_ostream out(file);
  support::endian::Writer numbers(out, endianness::little);
  numbers.write<uint64_t>(entries.size());
  for (const auto &[id, bytes] : entries) {
    offset = alignTo(offset, memberAlignment);
    numbers.write<uint64_t>({offset, bytes.size(), id.size()});
    out << id;
    offset += bytes.size();
  }
  for (const auto &[id, bytes] : entries)
    out.write_zeros(alignTo(file.size(), memberAlignment) - file.size()) << bytes;
  return file;
}

Expected<std::vector<BundleMember>> ck::readBundle(StringRef file) {
  if (file.starts_with(compressedMagic))
    return createStringError(
        "the bundle is compressed; unpack it with 'clang-offload-bundler --unbundle'");
  if (!file.starts_with(magic)) {
    Expected<CodeObject> only = CodeObject::parse(file);
    if (!only)
      return only.takeError();
    return std::vector<BundleMember>{{only->chipName().str(), file}};
  }

  DataExtractor data(file, /*IsLittleEndian=*/true, sizeof(uint64_t));
  DataExtractor::Cursor cursor(magic.size());
  std::vector<BundleMember> members;
  bool isWhole = true;
  for (uint64_t left = data.getU64(cursor); left > 0 && cursor; --left) {
    uint64_t offset = data.getU64(cursor), size = data.getU64(cursor);
    StringRef id = data.getBytes(cursor, data.getU64(cursor));
    isWhole &= size == 0 || data.isValidOffsetForDataOfSize(offset, size);
    // Such as "hipv4-amdgcn-amd-amdhsa--gfx942:xnack-".
    if (StringRef chip = id.split("-amdgcn-amd-amdhsa-").second.ltrim('-'); !chip.empty())
      members.push_back({chip.split(':').first.str(), file.substr(offset, size)});
  }
  if (errorToBool(cursor.takeError()) || !isWhole)
    return createStringError("the bundle is cut short or damaged");
  if (members.empty())
    return createStringError("the bundle holds no AMDGPU code object");
  return members;
}

std::string ck::chipsOf(ArrayRef<BundleMember> members) {
  return join(map_range(members, [](const BundleMember &each) { return StringRef(each.chip); }),
              ",");
}

Expected<StringRef> ck::findMember(ArrayRef<BundleMember> members, StringRef chip) {
  for (const BundleMember &member : members)
    if (member.chip == chip)
      return member.codeObject;
  return createStringError("the code object is for " + chipsOf(members) + ", not " + chip +
                           "; compile it for " + chip + " too");
}
