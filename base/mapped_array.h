// A fixed array in pages of its own, which start as zeros and cost no memory until touched.
// T must be valid when all zero. Context: create outside signal handlers; index anywhere.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <type_traits>

namespace prof {

template <typename T>
class MappedArray {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit MappedArray(size_t size) : size_(size) {
    void* pages = mmap(nullptr, bytes(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    madvise(pages, bytes(), MADV_NOHUGEPAGE);  // Or one touch could cost 2 MiB.
    items_ = static_cast<T*>(pages);
  }
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  ~MappedArray() { munmap(items_, bytes()); }

  T& operator[](size_t index) const noexcept { return items_[index]; }
  T* data() const noexcept { return items_; }
  size_t size() const noexcept { return size_; }
  size_t bytes() const noexcept { return size_ * sizeof(T); }

 private:
  size_t size_;
  T* items_ = nullptr;
};

}  // namespace prof
