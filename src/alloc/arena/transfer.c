#include "alloc/arena/transfer.h"

/* At the upper bound, 8,192 blocks go back to their slabs in well under a millisecond. */
enum { BOUND_LEAST = 1 << 20, BOUND_MOST = 4 << 20, BLOCK_WEIGHT_LEAST = 512 };

static size_t weight_of(SizeClass size_class, Chain chain) {
  return chain.count * max_size(class_size(size_class), BLOCK_WEIGHT_LEAST);
}

static bool find_place(uint64_t *places, Chain chain) {
  uint64_t packed = (uintptr_t)chain.head | chain.count << 48;
  ASSERT(chain.count != 0 && transfer_unpack(packed).head == chain.head);
  for (size_t i = 0; i < TRANSFER_PLACES; i++) {
    uint64_t none = 0;
    if (load_relaxed(&places[i]) == 0 &&
        __atomic_compare_exchange_n(&places[i], &none, packed, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED)) {
      return true;
    }
  }
  return false;
}

bool transfer_put(Transfer *transfer, SizeClass size_class, Chain chain, size_t in_use) {
  size_t weight = weight_of(size_class, chain);
  if (__atomic_add_fetch(&transfer->weight, weight, __ATOMIC_RELAXED) >
          clamp_size(in_use / 16, BOUND_LEAST, BOUND_MOST) ||
      !find_place(transfer->places[size_class], chain)) {
    __atomic_sub_fetch(&transfer->weight, weight, __ATOMIC_RELAXED);
    store_relaxed(&transfer->is_closed[size_class], true);
    return false;
  }
  uint64_t *word = &transfer->occupied[size_class / 64];
  uint64_t bit = (uint64_t)1 << size_class % 64;
  if ((__atomic_load_n(word, __ATOMIC_SEQ_CST) & bit) == 0) {
    __atomic_or_fetch(word, bit, __ATOMIC_SEQ_CST);
  }
  return true;
}

/* The last place holds the newest chain, which is likeliest to be in a processor's cache. */
Chain transfer_remove(Transfer *transfer, SizeClass size_class) {
  uint64_t *places = transfer->places[size_class];
  for (size_t i = TRANSFER_PLACES; i-- > 0;) {
    if (__atomic_load_n(&places[i], __ATOMIC_SEQ_CST) != 0) {
      Chain chain = transfer_unpack(__atomic_exchange_n(&places[i], 0, __ATOMIC_ACQUIRE));
      if (chain.count != 0) {
        __atomic_sub_fetch(&transfer->weight, weight_of(size_class, chain), __ATOMIC_RELAXED);
        return chain;
      }
    }
  }
  return (Chain){0};
}

Chain transfer_take(Transfer *transfer, SizeClass size_class) {
  if (unlikely(load_relaxed(&transfer->is_closed[size_class]))) {
    store_relaxed(&transfer->is_closed[size_class], false);
  }
  bool may_have = load_relaxed(&transfer->occupied[size_class / 64]) >> size_class % 64 & 1;
  return may_have ? transfer_remove(transfer, size_class) : (Chain){0};
}

/* A class's bit is cleared before its places are read, so no chain that comes meanwhile is missed.
 */
Chain transfer_remove_any(Transfer *transfer) {
  for (size_t i = 0; i < COUNT_OF(transfer->occupied); i++) {
    for (uint64_t bits = load_relaxed(&transfer->occupied[i]); bits != 0; bits &= bits - 1) {
      __atomic_and_fetch(&transfer->occupied[i], ~(bits & -bits), __ATOMIC_SEQ_CST);
      Chain chain = transfer_remove(transfer, i * 64 + lowest_bit(bits));
      if (chain.count != 0) {
        __atomic_or_fetch(&transfer->occupied[i], bits & -bits, __ATOMIC_SEQ_CST);
        return chain;
      }
    }
  }
  return (Chain){0};
}
