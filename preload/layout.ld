/* Every process of a job loads the library, and pays for each 64 KiB of code that it touches. So what a healthy one
   never runs is kept apart. A pattern that matches wrongly only costs time. */
SECTIONS {
    .text.seldom : {
        *(.text.*iced_x86* .text.*gimli* .text.*addr2line* .text.*backtrace* .text.*rustc_demangle* .text.*miniz*)
        *(.text.*fabtrace_transport* .text.*fabtrace_provider* .text.*2de* .text.*..de..* .text.*Deserialize*)
        *(.text.*6unwind* .text.*7summary* .text.*7telling* .text.*6x86_642fp* .text.*6x86_645fault* .text.*5image*)
        *(.text.*6fabric* .text.*9agreement* .text.*3cma* .text.*9providers* .text.*7fp_trap*)
    }
} INSERT AFTER .text;
