# Binding a function at its first call takes more stack than this program leaves.
target_link_options(workload_small_stacks PRIVATE "LINKER:-z,now")
