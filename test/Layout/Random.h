#ifndef CK_TEST_LAYOUT_RANDOM_H
#define CK_TEST_LAYOUT_RANDOM_H

#include <cstdint>
#include <initializer_list>
#include <random>

/// Seeded, and the same on every standard library.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
  template <typename T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[engine() % options.size()];
  }

private:
  std::mt19937_64 engine;
};

#endif // CK_TEST_LAYOUT_RANDOM_H
