use std::arch::asm;
use std::arch::x86_64::__cpuid_count;

use fabtrace_record::Cpu;
use fabtrace_record::x86_64::cpu_from_cpuid;

pub fn this_cpu() -> Cpu {
    let cpuid = |leaf, subleaf| {
        let answer = __cpuid_count(leaf, subleaf);
        [answer.eax, answer.ebx, answer.ecx, answer.edx]
    };
    cpu_from_cpuid(cpuid, || {
        let (low, high): (u32, u32);
        // SAFETY: `cpu_from_cpuid` calls this only if the OS has turned XGETBV on.
        unsafe { asm!("xgetbv", in("ecx") 0, out("eax") low, out("edx") high, options(nomem, nostack)) };
        u64::from(high) << 32 | u64::from(low)
    })
}
