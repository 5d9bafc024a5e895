#include "Metadata.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/BinaryFormat/MsgPackReader.h"

using namespace ck;
using namespace llvm;

namespace {

/// Walks the note as a stream. `msgpack::Document` would be shorter, but it aborts on some damaged
/// input, such as a map used as a key.
class MetadataReader {
public:
  explicit MetadataReader(StringRef note) : reader(note) {}

  Expected<std::vector<KernelMetadata>> run() {
    std::vector<KernelMetadata> kernels;
    readMap([&](StringRef key) {
      if (key == "amdhsa.kernels")
        readArray([&] { kernels.push_back(readKernel()); });
      else
        skip();
    });
    if (damaged)
      return createStringError("its kernel metadata is damaged");
    return kernels;
  }

private:
  KernelMetadata readKernel() {
    static constexpr std::pair<StringLiteral, uint32_t Kernel::*> counts[] = {
        {".kernarg_segment_size", &Kernel::argumentBytes},
        {".wavefront_size", &Kernel::waveSize},
        {".max_flat_workgroup_size", &Kernel::maxBlockSize},
        {".group_segment_fixed_size", &Kernel::ldsBytes},
        {".private_segment_fixed_size", &Kernel::scratchBytes},
        {".vgpr_count", &Kernel::vectorRegisters},
        {".agpr_count", &Kernel::accumulationRegisters},
        {".sgpr_count", &Kernel::scalarRegisters},
        {".vgpr_spill_count", &Kernel::vectorSpills},
        {".sgpr_spill_count", &Kernel::scalarSpills}};
    KernelMetadata result;
    Kernel &kernel = result.kernel;
    readMap([&](StringRef key) {
      const auto *count = find_if(counts, [&](const auto &entry) { return entry.first == key; });
      if (count != std::end(counts))
        kernel.*count->second = readCount();
      else if (key == ".name")
        kernel.name = readString();
      else if (key == ".symbol")
        result.descriptorSymbol = readString();
      else if (key == ".args")
        readArray([&] { kernel.arguments.push_back(readField()); });
      else
        skip();
    });
    return result;
  }

  ArgumentField readField() {
    ArgumentField field;
    readMap([&](StringRef key) {
      if (key == ".value_kind")
        field.kind = readString();
      else if (key == ".offset")
        field.offset = readCount();
      else if (key == ".size")
        field.bytes = readCount();
      else
        skip();
    });
    return field;
  }

  /// Once anything is amiss, every read gives nil.
  msgpack::Object next() {
    msgpack::Object object;
    damaged = damaged || !expectedToOptional(reader.read(object)).value_or(false);
    if (damaged)
      object.Kind = msgpack::Type::Nil;
    return object;
  }

  std::optional<msgpack::Object> expect(msgpack::Type kind) {
    msgpack::Object object = next();
    damaged |= object.Kind != kind;
    return damaged ? std::nullopt : std::optional(object);
  }

  StringRef readString() {
    auto object = expect(msgpack::Type::String);
    return object ? object->Raw : "";
  }

  uint32_t readCount() {
    auto object = expect(msgpack::Type::UInt);
    damaged |= object && object->UInt > INT32_MAX;
    return object ? static_cast<uint32_t>(object->UInt) : 0;
  }

  void repeat(msgpack::Type container, function_ref<void()> readOne) {
    auto object = expect(container);
    for (size_t i = 0; object && i < object->Length && !damaged; ++i)
      readOne();
  }

  void readArray(function_ref<void()> readElement) { repeat(msgpack::Type::Array, readElement); }

  void readMap(function_ref<void(StringRef)> readValue) {
    repeat(msgpack::Type::Map, [&] { readValue(readString()); });
  }

  void skip() {
    for (uint64_t pending = 1; pending > 0 && !damaged; --pending) {
      msgpack::Object object = next();
      if (object.Kind == msgpack::Type::Array)
        pending += object.Length;
      else if (object.Kind == msgpack::Type::Map)
        pending += 2 * object.Length;
    }
  }

  msgpack::Reader reader;
  bool damaged = false;
};

} // namespace

Expected<std::vector<KernelMetadata>> ck::parseMetadata(StringRef note) {
  return MetadataReader(note).run();
}

std::string ck::mergeMetadata(ArrayRef<StringRef> notes) {
  msgpack::Document document;
  // For an array, the answer is where the new elements go. Whatever else is there is the same.
  auto merge = [](msgpack::DocNode *merged, msgpack::DocNode, msgpack::DocNode key) {
    bool isKernels = key.isString() && key.getString() == "amdhsa.kernels";
    return isKernels ? static_cast<int>(merged->getArray().size()) : 0;
  };
  for (StringRef note : notes)
    document.readFromBlob(note, /*Multi=*/false, merge);
  std::string result;
  document.writeToBlob(result);
  return result;
}
