// The scalar unit's loads, stores and atomics.

#include "Buffer.h"
#include "Transfer.h"

using namespace ck::sim;
using Kind = MemoryEffect::Kind;

namespace {

class ScalarAddress {
public:
  ScalarAddress(Decoder &decoder, bool inBuffer, unsigned bytes)
      : base(decoder.use(1).range.first), inBuffer(inBuffer), bytes(bytes),
        immediate(decoder.takeInteger("offset")) {
    if (Operand third = decoder.use(2); third.isRegister())
      offset = Uniform(third, Type::U32);
    else
      immediate += third.integer;
  }

  Access &compute(Wave &wave) const {
    Access &access = wave.addAccess(Access::Space::Global, bytes, 1);
    uint64_t start = wave.pair(base), distance = offset.read(wave) + immediate;
    if (inBuffer) {
      BufferDescriptor buffer(wave, base);
      start = buffer.base;
      access.length[0] =
          bytesInRange(distance, bytes, uint64_t{std::max(buffer.stride, 1U)} * buffer.records);
      access.lanes = access.length[0] != 0;
    }
    access.address[0] = llvm::alignDown(start + distance, std::min(bytes, 4U));
    return access;
  }

private:
  unsigned base;
  bool inBuffer;
  unsigned bytes;
  int64_t immediate;
  Uniform offset;
};

} // namespace

bool ck::sim::decodeScalarMemory(Decoder &decoder) {
  llvm::StringRef name = decoder.syntax.name;
  bool inBuffer = name.consume_front("s_buffer_");
  if (!inBuffer && !name.consume_front("s_"))
    return false;
  auto [verb, suffix] = name.split('_');

  if (verb == "atomic") {
    std::optional<AtomicUpdate> update = AtomicUpdate::parse(suffix);
    if (!update)
      return false;
    update->readFrom(decoder, decoder.operand(0));
    if (takeCacheBits(decoder, Kind::Atomic, Unit::ScalarMemory))
      update->result = decoder.define(Operand::ofRegisters(update->data, update->bytes / 4));
    ScalarAddress address(decoder, inBuffer, update->bytes);
    return decoder.bind(Unit::ScalarMemory, [address, update = *update](Wave &wave) {
      update.apply(wave, address.compute(wave), 1);
    });
  }

  std::optional<Payload> payload = Payload::parse(suffix);
  if (!payload || (verb != "load" && verb != "store"))
    return false;
  ScalarAddress address(decoder, inBuffer, payload->bytes);
  if (takeCacheBits(decoder, verb == "load" ? Kind::Load : Kind::Store, Unit::ScalarMemory)) {
    payload->loadInto(decoder, decoder.operand(0));
    return decoder.bind(Unit::ScalarMemory, [address, payload = *payload](Wave &wave) {
      payload.load(wave, address.compute(wave), 1);
    });
  }
  payload->storeFrom(decoder, decoder.operand(0));
  return decoder.bind(Unit::ScalarMemory, [address, payload = *payload](Wave &wave) {
    payload.store(wave, address.compute(wave));
  });
}
