// Where one build of HotSpot keeps what a stack walk needs. An int is a byte offset or a size, and
// is -1 where a release lacks the field; a uintptr_t is the address of a static variable, or 0.
// Context: the struct is safe to read in a signal handler; ReadVmLayout() is not.
#pragma once

#include <cstdint>

#include "base/safe_memory.h"
#include "base/status.h"

namespace prof {

class VmTables;

struct VmLayout {
  int java_version;
  bool is_tested;
  // Subtracted from each byte of a compressed number.
  int number_bias;

  struct {
    int anchor, stack_base, stack_size, deoptimization;
    int object, virtual_object;  // Handles: the platform thread, and the one that runs now.
  } thread;
  struct {
    int sp, pc, fp;
    int in_call_wrapper;
  } anchor;
  struct {
    int original, caller;  // Two adjacent `frame` objects.
  } deoptimization;

  struct {
    uintptr_t only_heap, heap_list;  // One or the other.
    int list_data;
    int memory, segment_map, segment_shift;
    int low, high, limit;  // In a VirtualSpace.
    int block_used, block_size;
  } code_heap;
  struct {
    uintptr_t queue;
    int buffer, length, used;
    int codelet_size, codelet_description;
  } interpreter;
  uintptr_t call_stub_return;
  uintptr_t counters;  // Points to those that jstat reads.

  // Some releases keep a position in a blob as a pointer, and others as an offset from its start.
  struct Position {
    int field;
    bool is_pointer;
  };
  struct {
    int name, size, kind, frame_words, frame_complete, frame_complete_size;
    Position code;
    int upcall_frame_data;
  } blob;
  struct {
    int size, method, compile_id, level, original_pc, stubs;
    int verified_entry, verified_entry_offset;  // One or the other.
    Position deopt_handler, deopt_method_handle_handler;
    // With `immutable_data`, offsets of debug information count from there and not from the blob.
    int immutable_data, pc_descs, pc_descs_end;
    Position scopes;
    int metadata, mutable_data, relocation_size;  // The first, or the other two.
  } nmethod;
  struct {
    int size, pc, scope;
  } pc_desc;

  struct {
    int const_method, access_flags;
  } method;
  struct {
    int size, pool, flags, code_size, name_index, signature_index;
  } const_method;
  struct {
    int size, holder;
  } pool;
  struct {
    int name, loader, next;
  } klass;
  struct {
    uintptr_t first;
    int next, classes;
  } loader;
  struct {
    int length, body;
  } symbol;

  // Any of the rest may be missing.
  struct {
    int klass, size_in_klass;
    uintptr_t is_compressed, is_compact, base, shift;  // Of pointers to classes.
  } object;
  struct {
    uintptr_t is_compressed, base, shift;
    uintptr_t uses_z, z_is_generational, uses_shenandoah;
  } heap;
  struct {
    int env, task, method;  // Each in the one before, and the first in a compiler's thread.
  } compiler;

  int method_size;  // A native method's function is in the word that follows.
  struct {
    int owner;
    int pending, owner_id;  // In a JavaThread: the monitor it waits for, and its name as an owner.
    int lock_stack, lock_stack_top, lock_stack_base;  // The first in a JavaThread, the rest in it.
  } monitor;
};

// These two need the fault guard.
inline bool IsFlagOn(uintptr_t flag) noexcept { return flag != 0 && SafeLoad<uint8_t>(flag) != 0; }
// The object behind the handle at `address`, or 0.
inline uintptr_t HandleAt(uintptr_t address) noexcept {
  const uintptr_t slot = SafeLoad(address);
  return slot == 0 ? 0 : SafeLoad(slot);
}

// Fails, naming the cause, for a release that lacks a field.
StatusOr<VmLayout> ReadVmLayout(const VmTables& tables);

}  // namespace prof
