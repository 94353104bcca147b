// The little that the programs need to know of the kernel. Structures list only the fields in use:
// the loader finds their true offsets in the running kernel's BTF.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const map_delete)(void *map, const void *key) = (void *)3;
static u64 (*const monotonic_ns)(void) = (void *)5;
static u64 (*const current_pid_tgid)(void) = (void *)14;
static struct task_struct *(*const current_task)(void) = (void *)35;
static long (*const read_user)(void *to, u32 size, const void *from) = (void *)112;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const read_user_string)(void *to, u32 size, const void *from) = (void *)114;
static long (*const read_kernel_string)(void *to, u32 size, const void *from) = (void *)115;
static void *(*const ring_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const ring_submit)(void *data, u64 flags) = (void *)132;
static u64 (*const attach_cookie)(void *context) = (void *)174;

enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_PER_CPU_ARRAY = 6, MAP_LRU_HASH = 9, MAP_RING = 27 };
enum { RING_NO_WAKEUP = 1 };
enum { FIELD_OFFSET, FIELD_SIZE, FIELD_EXISTS, FIELD_LEFT_SHIFT = 4, FIELD_RIGHT_SHIFT };

#define MAP(name, kind, entries, key_type, value_type) \
    struct {                                           \
        int (*type)[kind];                             \
        int (*max_entries)[entries];                   \
        key_type *key;                                 \
        value_type *value;                             \
    } name SECTION(".maps")

// A field's value, or zero if it cannot be read.
#define GET(field)                                       \
    ({                                                   \
        __typeof__(field) value_ = 0;                    \
        read_kernel(&value_, sizeof value_, &(field));   \
        value_;                                          \
    })
#define ABOUT(field, what) __builtin_preserve_field_info(field, what)
#define HAS(field) ABOUT(field, FIELD_EXISTS)
#define OFFSET(type, field) ABOUT(((type *)0)->field, FIELD_OFFSET)
#define ENUM_VALUE(type, name) __builtin_preserve_enum_value(*(type *)name, 1)

enum pageflags { PG_head = 6 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common { u32 inum; };
struct pid_namespace { struct ns_common ns; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { u32 level; struct upid numbers[1]; };
struct super_block { u32 s_dev; };
struct inode { u16 i_mode; unsigned long i_ino; u32 i_generation; struct super_block *i_sb; };
struct address_space { struct inode *host; };
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; s64 f_pos; };
struct fdtable { u32 max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct task_struct {
    int pid, tgid;
    unsigned in_iowait : 1;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct files_struct *files;
};
struct page { struct address_space *mapping; unsigned long index; };
struct folio { struct address_space *mapping; unsigned long index, _flags_1; u8 _folio_order; };
struct bio_vec { struct page *bv_page; u32 bv_offset; };
struct bvec_iter { u32 bi_idx, bi_bvec_done; };
struct bio { struct bvec_iter bi_iter; struct bio_vec *bi_io_vec; };
struct request { u32 cmd_flags, __data_len; struct bio *bio; };
#pragma clang attribute pop
