//! Macros that declare an item and list it too, so that none escapes the test against the headers.

/// Where Rust puts a struct's fields.
pub struct Layout {
    pub name: &'static str,
    pub size: usize,
    pub fields: &'static [Field],
}

pub struct Field {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
}

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name { $(pub $field: $type),* }

            impl $name {
                // SAFETY: the fields are integers, raw pointers and optional functions, all valid as zero.
                pub const ZERO: Self = unsafe { core::mem::zeroed() };
            }
        )*
        pub(crate) const STRUCTS: &[$crate::Layout] = &[$($crate::Layout {
            name: stringify!($name),
            size: size_of::<$name>(),
            fields: &[$($crate::Field {
                name: stringify!($field),
                offset: core::mem::offset_of!($name, $field),
                size: size_of::<$type>(),
            }),*],
        }),*];
    };
}

/// An entry of an ops table.
macro_rules! op {
    (($($argument:ty),*) $(-> $result:ty)?) => { Option<unsafe extern "C" fn($($argument),*) $(-> $result)?> };
}

macro_rules! constants {
    ($($(#[$doc:meta])* $group:ident: $type:ty { $($name:ident = $value:expr),* $(,)? })*) => {
        $(
            $(pub const $name: $type = $value;)*
            $(#[$doc])*
            pub const $group: &[(&str, $type)] = &[$((stringify!($name), $name)),*];
        )*
        /// Every constant here, for comparison with the C headers.
        pub const CONSTANTS: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)*)*];
    };
}
