use std::sync::Arc;

use cudarc::driver::{CudaModule, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};

use crate::common::Outcome;
use crate::storage::{Layout, Storage, Unary, with_slice};

impl Storage {
    fn len(&self) -> usize {
        with_slice!(self, slice => slice.len())
    }

    fn suffix(&self) -> &'static str {
        match self {
            Self::F16(_) => "f16",
            Self::BF16(_) => "bf16",
            Self::F32(_) => "f32",
            Self::F64(_) => "f64",
        }
    }
}

pub struct Kernels {
    stream: Arc<CudaStream>,
    module: Arc<CudaModule>,
}

impl Kernels {
    pub fn load(stream: Arc<CudaStream>) -> Outcome<Self> {
        let ptx = include_str!("../kernels/tensor.ptx");
        let module = stream.context().load_module(ptx.into())?;
        Ok(Self { stream, module })
    }

    pub fn set_poly(&self, poly: &[f32; 4]) -> Outcome {
        let mut table = self.module.get_global("POLY", &self.stream)?;
        let bytes = poly.map(f32::to_le_bytes);
        Ok(self.stream.memcpy_htod(bytes.as_flattened(), &mut table)?)
    }

    pub fn unary(&self, op: Unary, out: &mut Storage, x: &Storage, layout: Layout) -> Outcome {
        assert!(out.suffix() == x.suffix() && layout.maps(x.len(), out.len()));
        let n = u32::try_from(out.len())?;
        let function = self.module.load_function(&format!("{op}_{}", x.suffix()))?;
        let mut launch = self.stream.launch_builder(&function);
        with_slice!(out, slice => launch.arg(slice));
        with_slice!(x, slice => launch.arg(slice));
        launch.arg(&layout).arg(&n);
        // SAFETY: the layout lies within `x`, and has as many elements as `out`.
        unsafe { launch.launch(LaunchConfig::for_num_elems(n)) }?;
        Ok(())
    }

    pub fn cast(&self, out: &mut Storage, x: &Storage) -> Outcome {
        assert_eq!(out.len(), x.len());
        let n = u32::try_from(x.len())?;
        let name = format!("cast_{}_{}", x.suffix(), out.suffix());
        let function = self.module.load_function(&name)?;
        let mut launch = self.stream.launch_builder(&function);
        with_slice!(out, slice => launch.arg(slice));
        with_slice!(x, slice => launch.arg(slice));
        // SAFETY: both have `n` elements.
        unsafe { launch.arg(&n).launch(LaunchConfig::for_num_elems(n)) }?;
        Ok(())
    }

    pub fn gather(
        &self,
        out: &mut Storage,
        table: &Storage,
        ids: &CudaSlice<u32>,
        cols: usize,
    ) -> Outcome {
        assert_eq!(out.suffix(), table.suffix());
        assert!(cols > 0 && ids.len().checked_mul(cols) == Some(out.len()));
        let rows = u32::try_from(table.len() / cols)?;
        let (cols, n) = (u32::try_from(cols)?, u32::try_from(out.len())?);
        let name = format!("gather_{}", table.suffix());
        let function = self.module.load_function(&name)?;
        let mut launch = self.stream.launch_builder(&function);
        with_slice!(out, slice => launch.arg(slice));
        with_slice!(table, slice => launch.arg(slice));
        launch.arg(ids).arg(&rows).arg(&cols).arg(&n);
        // SAFETY: `out` has a row for each id, and the kernel tests the ids.
        unsafe { launch.launch(LaunchConfig::for_num_elems(n)) }?;
        Ok(())
    }

    pub fn row_sum(&self, out: &mut Storage, x: &Storage, cols: usize) -> Outcome {
        assert!(out.suffix() == x.suffix() && out.len().checked_mul(cols) == Some(x.len()));
        let (rows, cols) = (u32::try_from(out.len())?, u32::try_from(cols)?);
        let threads = u32::try_from(out.len() * 32)?;
        let name = format!("row_sum_{}", x.suffix());
        let function = self.module.load_function(&name)?;
        let mut launch = self.stream.launch_builder(&function);
        with_slice!(out, slice => launch.arg(slice));
        with_slice!(x, slice => launch.arg(slice));
        launch.arg(&rows).arg(&cols);
        // SAFETY: `x` has a row for each element of `out`.
        unsafe { launch.launch(LaunchConfig::for_num_elems(threads)) }?;
        Ok(())
    }
}
