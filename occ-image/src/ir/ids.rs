//! Positions in a kernel's lists.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// Its position in the kernel's list.
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// An instruction, and the value that it computes.
    Value
);
id!(
    /// A basic block.
    BlockId
);
id!(
    /// A loop.
    LoopId
);
id!(
    /// A variable.
    ObjectId
);
