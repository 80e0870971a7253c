// Preloaded into a relay, it counts calls of the allocator in the file that ALLOCATIONS names:
// first those from the program and its Swift runtime, then those from libraries.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
static long unmapped[2], *counts = unmapped;
static size_t program_start, program_end;

static int measure_program(struct dl_phdr_info *info, size_t size, void *context) {
  program_start = info->dlpi_addr;
  for (int i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_LOAD)
      program_end = program_start + info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz;
  return 1;
}

__attribute__((constructor)) static void start(void) {
  dl_iterate_phdr(measure_program, NULL);
  int file = open(getenv("ALLOCATIONS"), O_RDWR);
  counts = mmap(NULL, sizeof unmapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

#define COUNT counts[(size_t)__builtin_return_address(0) - program_start >= program_end - program_start]++

void *malloc(size_t size) { return COUNT, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return COUNT, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return COUNT, __libc_realloc(old, size); }

int posix_memalign(void **result, size_t alignment, size_t size) {
  return COUNT, !(*result = __libc_memalign(alignment, size));
}
