/* Every process of a job loads the library, and pays for each page that it writes and each 64 KiB that it reads. So
   what a healthy one uses is kept together. The patterns are parts of mangled names; a wrong one only costs time. */
SECTIONS {
    .text : {
        /* In every process */
        *(.text .text.[a-tv-z]* .text.__libc_start_main .text._exit .text.*__rust_*alloc*)
        *(.text.*8fabtrace5start* .text.*8fabtrace8settings* .text.*8fabtrace7process* .text.*8fabtrace7signals* .text.*cancellation*)
        *(.text.*5hooks5exits1_* .text.*5hooks5exits6ending* .text.*5hooks5exits8starting* .text.*5hooks6absent*)
        *(.text.*17process_is_ending* .text.*5abort12before_write* .text.*14choose_syscall* .text.*arena..Allocator*)
        *(.text.*8fabtrace7modules* .text.*8fabtrace4next* .text.*15call_once_force* .text.*OnceLock*10initialize*)
        *(.text.*4Once4call* .text.*ARGV_INIT* .text.*from_utf8* .text.*10Utf8Chunks* .text.*4CStr* .text.*7memrchr*)
        *(.text.*11finish_grow* .text.*21do_reserve_and_handle*)
        /* In launchers */
        *(.text.*8fabtrace10forwarding* .text.*8fabtrace11environment* .text.*6launch* .text.*Iterator$GT$4next*)
        *(.text.*12format_inner* .text.*4core3fmt5write .text.*9Formatter*pad* .text.*6String*3fmt* .text.*7ByteStr*)
        *(.text.*3std4path* .text.*3sys4path* .text.*4unix8readlink* .text.*4core3str*next* .text.*4core3str*trim*)
        *(.text.*join_generic* .text.*8grow_one* .text.*drop_in_place*..String$GT$* .text.*drop_in_place*PathBuf*)
        /* In ranks */
        *(.text.*8fabtrace4link* .text.*call_on_stack* .text.*9workspace5enter3run* .text.*15report_vanished*)
        *(.text.*8MPI_Init4hook* .text.*12MPI_Finalize4hook* .text.*5hooks3mpi*world* .text.*is_starting*)
        *(.text.*11mpi_library* .text.*15before_mpi_init* .text.*5hooks6loader* .text.*5hooks7threads*)
        *(.text.*13shared_memory* .text.*12cross_memory1_* .text.*15get_device_list* .text.*5unmet8remember*)
        *(.text.*8fabtrace7tracing* .text.*tracing..notes..Note* .text.*8fabtrace8recorder* .text.*17fabtrace_recorder*)
        *(.text.*7capture7outline* .text.*7capture6limits* .text.*5crash8identity* .text.*8this_cpu* .text.*cpu_from_cpuid*)
        *(.text.*serde_core3ser* .text.*serde_core..ser..* .text.*serde_json3ser* .text.*3fmt3num* .text.*..Display$GT$3fmt*)
        *(.text.*read_to_end* .text.*2fs*4File* .text.*OpenOptions* .text.*8Timespec* .text.*Searcher* .text.*8try_fold* .text.*sip..Hasher*)
        *(.text.*5alloc3vec* .text.*insertion_sort* .text.*drop_in_place*format..* .text.*drop_in_place*btree*)
        *(.text.*drop_in_place*Value* .text.*drop_in_place*io..error* .text.*drop_in_place*Question* .text.*5btree*)
        *(.text.*9workspace5enter*)
        *(.text.*)
    }
} INSERT AFTER .plt;

SECTIONS {
    .rodata.seldom : { *(.rodata.*iced_x86* .rodata.*unicode* .rodata.*flt2dec* .rodata.*dec2flt*) }
} INSERT AFTER .rodata;

SECTIONS {
    .bss.large : { *(.bss.*8settings3dir*) *(.bss.*4link5LINKS*) *(.bss.*5arena6STATIC* .bss.*9workspace5STACK*) }
} INSERT AFTER .bss;
