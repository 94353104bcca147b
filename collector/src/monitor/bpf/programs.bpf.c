// Reports what one process tree does in the kernel. `build.sh` compiles it into programs.bpf.o,
// which ships inside memlens. Whatever differs between processors is set by the loader, so one
// object serves them all. `layout.rs` mirrors the structures and constants.
#include "kernel.h"

char terms[] SECTION("license") = "Dual MIT/GPL";

// The inode of the recorder's PID namespace, or 0 for the initial one.
const volatile u32 pid_namespace = 0;
const volatile u32 page_shift = 12;
// Where `struct pt_regs` keeps a system call's arguments.
const volatile u32 argument_offsets[5] = {0};
// Whether writes to descriptors 1 and 2 are copied, to be searched for markers.
const volatile u32 copies_output = 0;

enum { TEXT_BYTES = 256, MAX_DEPTH = 40, MAX_NAMESPACES = 8, CALL_NUMBERS = 1024 };
enum { CALL, CACHED, BLOCK, IO_WAIT, NAME, OUTPUT, PROBE };
// What a system call does.
enum { READS = 1, WRITES = 2, POSITIONED = 4, NAMES_FILE = 8, MAPS_FILE = 16, EXITS = 32, FLAT = 64, GATHERS = 128 };

struct file_id { u64 inode; u32 device, generation; };

struct event {
    u64 time;
    u32 pid, thread;
    u32 kind, detail;
    u64 duration;
    u64 values[3];
    struct file_id file;
};

struct text_event { struct event event; char text[TEXT_BYTES]; };

// The value is `base + index * scale + displacement`, or what lies at that address. Registers
// are offsets in `struct pt_regs`, or negative for none.
struct argument { s64 displacement; s16 base, index; u8 scale, is_memory, size, is_text; };
struct probe { struct argument arguments[3]; };

// Pages that enter the cache in order, and less than this apart, are one readahead.
enum { READAHEAD_GAP_NS = 200000, FOLIO_WORDS = 8 };
// The one that may still grow. The loader takes the last ones from here when the run is over.
struct readahead { struct event event; u64 task, mapping, latest, folio[FOLIO_WORDS]; };

struct { int (*type)[MAP_RING]; int (*max_entries)[16 << 20]; } events SECTION(".maps");
MAP(lost, MAP_ARRAY, 1, u32, u64);
MAP(tree, MAP_HASH, 32768, u32, u8);
MAP(call_kinds, MAP_ARRAY, CALL_NUMBERS, u32, u32);
MAP(calls, MAP_LRU_HASH, 16384, u32, struct event);
MAP(requests, MAP_LRU_HASH, 8192, u64, struct event);
MAP(named, MAP_LRU_HASH, 16384, struct file_id, u8);
MAP(readaheads, MAP_PER_CPU_ARRAY, 1, u32, struct readahead);
MAP(probes, MAP_ARRAY, 4096, u32, struct probe);

static const u8 yes = 1;

INLINE void count_loss(void) {
    u32 first = 0;
    u64 *count = map_lookup(&lost, &first);
    if (count) __sync_fetch_and_add(count, 1);
}

INLINE struct event *reserve(const struct event *head, u64 size) {
    struct event *event = ring_reserve(&events, size, 0);
    if (event) *event = *head;
    else count_loss();
    return event;
}

INLINE void emit(const struct event *head) {
    struct event *event = reserve(head, sizeof *event);
    if (event) ring_submit(event, RING_NO_WAKEUP);
}

// A task's id as the recorder knows it, or 0.
INLINE u32 visible_id(struct task_struct *task) {
    if (!pid_namespace) return GET(task->pid);
    struct pid *pid = GET(task->thread_pid);
    u32 depth = GET(pid->level);
    for (u32 level = 1; level <= depth && level <= MAX_NAMESPACES; level++) {
        struct upid *entry = (void *)pid + OFFSET(struct pid, numbers) + level * 16;
        struct pid_namespace *space = GET(entry->ns);
        if (GET(space->ns.inum) == pid_namespace) return GET(entry->nr);
    }
    return 0;
}

// Whether the current task is in the tree. If so, starts an event of its own.
INLINE int begin(struct event *event, u32 kind) {
    u64 ids = current_pid_tgid();
    struct task_struct *task = current_task();
    u32 pid = pid_namespace ? visible_id(GET(task->group_leader)) : ids >> 32;
    if (!map_lookup(&tree, &pid)) return 0;
    u32 thread = pid_namespace ? visible_id(task) : (u32)ids;
    *event = (struct event){.time = monotonic_ns(), .pid = pid, .thread = thread, .kind = kind};
    return 1;
}

SECTION("raw_tracepoint/fork") int forked(u64 *arguments) {
    struct task_struct *child = (void *)arguments[1];
    if (GET(child->pid) != GET(child->tgid)) return 0;
    struct event event;
    u32 pid = visible_id(child);
    // Another's child may get an id that one of the tree had.
    if (!begin(&event, CALL)) map_delete(&tree, &pid);
    else if (map_update(&tree, &pid, &yes, 0)) count_loss();
    return 0;
}

// Leaves `id` zero unless the inode is a regular file's.
INLINE void identify(struct file_id *id, struct inode *inode) {
    if ((GET(inode->i_mode) & 0170000) != 0100000) return;
    struct super_block *system = GET(inode->i_sb);
    *id = (struct file_id){GET(inode->i_ino), GET(system->s_dev), GET(inode->i_generation)};
}

// Sends a file's path once, from its last name up to the root. `detail` counts the names.
INLINE void name_file(const struct event *call, struct file *file) {
    if (map_lookup(&named, &call->file)) return;
    map_update(&named, &call->file, &yes, 0);
    struct event head = *call;
    head.kind = NAME, head.detail = 0;
    struct dentry *entry = GET(file->f_path.dentry);
    struct mount *mount = (void *)GET(file->f_path.mnt) - OFFSET(struct mount, mnt);
#pragma nounroll
    for (int step = 0; step < MAX_DEPTH; step++) {
        if (entry == GET(mount->mnt.mnt_root)) {
            struct mount *outer = GET(mount->mnt_parent);
            if (outer == mount) return;
            entry = GET(mount->mnt_mountpoint), mount = outer;
            continue;
        }
        struct text_event *name = (void *)reserve(&head, sizeof *name);
        if (!name) return;
        read_kernel_string(name->text, TEXT_BYTES, GET(entry->d_name.name));
        name->event.detail = step;
        ring_submit(name, RING_NO_WAKEUP);
        struct dentry *parent = GET(entry->d_parent);
        if (parent == entry) return;
        entry = parent;
    }
}

INLINE struct file *open_file(u32 descriptor) {
    struct task_struct *task = current_task();
    struct files_struct *files = GET(task->files);
    struct fdtable *table = GET(files->fdt);
    struct file **slots = GET(table->fd);
    return descriptor < GET(table->max_fds) ? GET(slots[descriptor]) : 0;
}

INLINE u64 word_at(const void *registers, u32 offset) {
    u64 value = 0;
    read_kernel(&value, sizeof value, registers + offset);
    return value;
}

// The last of its `values` is the inode written to, which a pipe or a terminal has too.
INLINE void copy_output(const struct event *call, u64 inode, u64 start, u64 length) {
    if (!length) return;
    struct text_event *output = (void *)reserve(call, sizeof *output);
    if (!output) return;
    if (length > TEXT_BYTES) length = TEXT_BYTES, output->event.duration = 1;
    output->event.kind = OUTPUT, output->event.values[2] = inode;
    output->event.detail = read_user(output->text, length, (void *)start) ? 0 : length;
    ring_submit(output, RING_NO_WAKEUP);
}

// `values` are the first argument, the position in the file, and the result.
SECTION("raw_tracepoint/enter") int call_entered(u64 *arguments) {
    struct event call;
    if (!begin(&call, CALL)) return 0;
    const void *registers = (void *)arguments[0];
    u32 number = call.detail = arguments[1];
    u32 *known = map_lookup(&call_kinds, &number), kind = known ? *known : 0;
    u64 first = call.values[0] = word_at(registers, argument_offsets[0]);
    if (kind & EXITS) return emit(&call), 0;
    struct file *file = 0;
    if (kind) file = open_file(kind & MAPS_FILE ? word_at(registers, argument_offsets[4]) : first);
    if (file) identify(&call.file, GET(file->f_inode));
    if (call.file.inode) {
        s64 position = kind & POSITIONED ? word_at(registers, argument_offsets[3]) : -1;
        call.values[1] = position == -1 ? GET(file->f_pos) : position;
        name_file(&call, file);
    }
    if (copies_output && file && kind & (FLAT | GATHERS) && (u32)first - 1 < 2) {
        struct inode *target = GET(file->f_inode);
        u64 inode = GET(target->i_ino);
        u64 pieces[4] = {word_at(registers, argument_offsets[1]), word_at(registers, argument_offsets[2])};
        if (kind & GATHERS) read_user(pieces, pieces[1] > 1 ? 32 : 16, (void *)pieces[0]);
        copy_output(&call, inode, pieces[0], pieces[1]);
        copy_output(&call, inode, pieces[2], pieces[3]);
    }
    map_update(&calls, &call.thread, &call, 0);
    return 0;
}

SECTION("raw_tracepoint/exit") int call_left(u64 *arguments) {
    struct event now;
    if (!begin(&now, CALL)) return 0;
    struct event *call = map_lookup(&calls, &now.thread);
    if (!call || !call->time) return 0;
    call->duration = now.time - call->time, call->values[2] = arguments[1];
    emit(call);
    call->time = 0;
    return 0;
}

// The system call that the event's thread is in, if it is of one of these kinds.
INLINE struct event *call_in_progress(const struct event *event, u32 kinds) {
    struct event *call = map_lookup(&calls, &event->thread);
    u32 *kind = call && call->time ? map_lookup(&call_kinds, &call->detail) : 0;
    return kind && *kind & kinds ? call : 0;
}

// Finds the file of a page or folio in the page cache. `values[0]` becomes its offset there.
// Returns the address of the file's cache.
INLINE u64 place_page(struct event *event, struct folio *folio) {
    struct page *page = (void *)folio;
    int has_folios = HAS(folio->mapping);
    struct address_space *mapping = has_folios ? GET(folio->mapping) : GET(page->mapping);
    if ((u64)mapping & 3) return 0;
    identify(&event->file, GET(mapping->host));
    event->values[0] = (has_folios ? GET(folio->index) : GET(page->index)) << page_shift;
    return (u64)mapping;
}

INLINE u32 folio_order(struct folio *folio, u64 flags) {
    if (!(flags >> ENUM_VALUE(enum pageflags, PG_head) & 1)) return 0;
    if (HAS(folio->_folio_order)) return GET(folio->_folio_order);
    return HAS(folio->_flags_1) ? GET(folio->_flags_1) & 0xff : 0;
}

// Runs for each page that is read, so a page that continues a readahead takes one look at the kernel.
INLINE int continues(struct readahead *open, struct folio *folio) {
    int has_folios = HAS(folio->mapping);
    u32 mapping = (has_folios ? OFFSET(struct folio, mapping) : OFFSET(struct page, mapping)) / 8;
    u32 index = (has_folios ? OFFSET(struct folio, index) : OFFSET(struct page, index)) / 8;
    if (open->task != current_pid_tgid() || mapping >= FOLIO_WORDS || index >= FOLIO_WORDS) return 0;
    read_kernel(open->folio, sizeof open->folio, folio);
    u64 now = monotonic_ns(), end = open->event.values[0] + open->event.values[1];
    if (open->folio[mapping] != open->mapping || open->folio[index] << page_shift != end) return 0;
    if (now - open->latest > READAHEAD_GAP_NS) return 0;
    open->latest = now;
    open->event.values[1] += 1ull << (page_shift + folio_order(folio, open->folio[0]));
    return 1;
}

// `values` are the offset and the bytes.
SECTION("raw_tracepoint/cached") int page_cached(u64 *arguments) {
    struct folio *folio = (void *)arguments[0];
    u32 first = 0;
    struct readahead *open = map_lookup(&readaheads, &first);
    if (!open || continues(open, folio)) return 0;
    struct event event;
    if (!begin(&event, CACHED) || call_in_progress(&event, WRITES)) return 0;
    u64 mapping = place_page(&event, folio);
    event.values[1] = 1ull << (page_shift + folio_order(folio, word_at(folio, 0)));
    if (!event.file.inode) return 0;
    if (open->event.values[1]) emit(&open->event);
    open->event = event, open->task = current_pid_tgid(), open->mapping = mapping, open->latest = event.time;
    return 0;
}

// Runs in the task that made the request. Others may issue and complete it.
SECTION("raw_tracepoint/made") int request_made(u64 *arguments) {
    u64 request = arguments[0];
    struct event event;
    if (!begin(&event, BLOCK)) return map_delete(&requests, &request), 0;
    struct event *call = call_in_progress(&event, READS | WRITES);
    if (call) event.file = call->file;
    map_update(&requests, &request, &event, 0);
    return 0;
}

SECTION("raw_tracepoint/merged") int request_merged(u64 *arguments) {
    u64 request = arguments[0];
    return map_delete(&requests, &request), 0;
}

// Before Linux 6.5 nothing reports the making of a request, so whoever queues it owns it.
SECTION("raw_tracepoint/queued") int request_queued(u64 *arguments) {
    u64 request = arguments[0];
    struct event event;
    if (!map_lookup(&requests, &request) && begin(&event, BLOCK)) map_update(&requests, &request, &event, 0);
    return 0;
}

// `detail` is the operation. `values` are the offset, the bytes, and whether the offset is known.
SECTION("raw_tracepoint/issued") int request_issued(u64 *arguments) {
    u64 key = arguments[0];
    struct request *request = (void *)key;
    struct event *event = map_lookup(&requests, &key);
    if (!event) return 0;
    event->time = monotonic_ns();
    event->detail = GET(request->cmd_flags) & 0xff, event->values[1] = GET(request->__data_len);
    struct bio *bio = GET(request->bio);
    if (!HAS(bio->bi_iter.bi_idx)) return 0;
    struct bio_vec *piece = (void *)GET(bio->bi_io_vec) + GET(bio->bi_iter.bi_idx) * 16;
    struct event page = {0};
    place_page(&page, (void *)GET(piece->bv_page));
    if (!page.file.inode) return 0;
    u32 done = HAS(bio->bi_iter.bi_bvec_done) ? GET(bio->bi_iter.bi_bvec_done) : 0;
    event->file = page.file, event->values[2] = 1;
    event->values[0] = page.values[0] + GET(piece->bv_offset) + done;
    return 0;
}

SECTION("raw_tracepoint/completed") int request_completed(u64 *arguments) {
    u64 request = arguments[0];
    struct event *event = map_lookup(&requests, &request);
    if (!event) return 0;
    event->duration = monotonic_ns() - event->time;
    if (event->values[1]) emit(event);
    return map_delete(&requests, &request), 0;
}

// perf_event reports every switch, but not why the task sleeps.
SECTION("raw_tracepoint/switched") int switched(u64 *arguments) {
    struct event event;
    if (arguments[0] || !begin(&event, IO_WAIT)) return 0;
    struct task_struct *task = (void *)arguments[1];
    u64 bits = word_at(task, ABOUT(task->in_iowait, FIELD_OFFSET));
    bits <<= ABOUT(task->in_iowait, FIELD_LEFT_SHIFT);
    if (bits >> ABOUT(task->in_iowait, FIELD_RIGHT_SHIFT)) emit(&event);
    return 0;
}

// `detail` is the probe's number, `values` are its arguments, and `duration` is 1 if it has text.
SECTION("uprobe") int probe_hit(void *registers) {
    struct event head;
    if (!begin(&head, PROBE)) return 0;
    u32 number = head.detail = attach_cookie(registers);
    const struct probe *probe = map_lookup(&probes, &number);
    struct text_event *hit = probe ? (void *)reserve(&head, sizeof *hit) : 0;
    if (!hit) return 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        const struct argument *argument = &probe->arguments[i];
        u64 value = argument->displacement;
        if (argument->base >= 0) value += word_at(registers, argument->base);
        if (argument->index >= 0) value += word_at(registers, argument->index) * argument->scale;
        if (argument->is_memory) {
            u64 address = value;
            value = 0;
            read_user(&value, ((argument->size - 1) & 7) + 1, (void *)address);
        }
        hit->event.values[i] = value;
        if (!argument->is_text) continue;
        hit->event.duration = read_user_string(hit->text, TEXT_BYTES, (void *)value) > 0;
    }
    ring_submit(hit, RING_NO_WAKEUP);
    return 0;
}
