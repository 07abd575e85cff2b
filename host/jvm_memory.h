// Owns a result that JVMTI allocated. Context: never in a signal handler.
#pragma once

#include <jvmti.h>

namespace prof {

template <typename T>
class JvmtiMemory {
 public:
  explicit JvmtiMemory(jvmtiEnv& jvmti, T* items = nullptr) : jvmti_(jvmti), items_(items) {}
  JvmtiMemory(const JvmtiMemory&) = delete;
  JvmtiMemory& operator=(const JvmtiMemory&) = delete;
  ~JvmtiMemory() {
    if (items_ != nullptr) jvmti_.Deallocate(reinterpret_cast<unsigned char*>(items_));
  }

  // To pass to the call that fills it.
  T** out() { return &items_; }
  T* get() const { return items_; }

 private:
  jvmtiEnv& jvmti_;
  T* items_;
};

}  // namespace prof
