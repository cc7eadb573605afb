//! The entry points, in one list.

// These have the driver's names, and its reference is their contract.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::c_void;
use std::sync::OnceLock;

use crate::abi::{Handle, KernelParams, LaunchAttributeValue, LaunchConfig, Out, SmResource, Text};
use crate::call::{Call, enter};
use crate::driver::query::SmemCallback;
use crate::driver::{
    context, device, event, function, graph, launch, memory, module, query, stream,
};
use crate::release::RELEASE;

static FORWARD: OnceLock<&'static Table> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn occ_sim_forward_to(table: &'static Table) {
    FORWARD.get_or_init(|| table);
}

/// Each line is `symbol(parameters): Call [on device] => body;`.
macro_rules! entry_points {
    ($($symbol:ident($($arg:ident: $type:ty),*): $call:ident $(on $device:ident)? => $body:expr;)*) => {
        /// Every entry point of one copy of this crate.
        #[repr(C)]
        pub(crate) struct Table {
            $($symbol: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        pub(crate) static LOCAL: Table = Table { $($symbol: local::$symbol,)* };

        pub(crate) fn address_of(symbol: &str) -> Option<*const c_void> {
            match symbol {
                $(stringify!($symbol) => Some(local::$symbol as *const c_void),)*
                _ => None,
            }
        }

        mod local {
            use super::*;

            $(pub(super) unsafe extern "C" fn $symbol($($arg: $type),*) -> u32 {
                // A real driver would lack the symbol, and cudarc would panic.
                let symbol = stringify!($symbol);
                assert!(RELEASE.has(symbol), "this driver has no {symbol}");
                #[allow(unused_unsafe)]
                // SAFETY: the unsafe bodies ask of their arguments what the driver's reference does.
                let body = || unsafe { $body };
                enter(Call::$call, None$(.or(Some($device)))?, body)
            })*
        }

        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol($($arg: $type),*) -> u32 {
            let table = FORWARD.get().copied().unwrap_or(&LOCAL);
            // SAFETY: the same function, with the caller's own arguments.
            unsafe { (table.$symbol)($($arg),*) }
        })*
    };
}

type Config<'a> = Option<&'a LaunchConfig>;
type Params = *const *const u8;

entry_points! {
    cuInit(_flags: u32): Other => device::init();
    cuDriverGetVersion(version: Out<i32>): Other => version.set(RELEASE.version);
    cuGetErrorName(code: u32, name: Out<*const u8>): Other => device::error_name(code, name);
    cuGetErrorString(code: u32, text: Out<*const u8>): Other => device::error_string(code, text);
    cuGetProcAddress_v2(symbol: Text, address: Out<*const c_void>, version: i32, _flags: u64, status: Out<u32>): Other
        => device::proc_address(symbol, address, version, status);

    cuDeviceGetCount(count: Out<i32>): Other => device::count(count);
    cuDeviceGet(out: Out<i32>, ordinal: i32): Other => device::get(out, ordinal);
    cuDeviceGetAttribute(value: Out<u32>, id: u32, dev: i32): DeviceQuery on dev => device::attribute(value, id, dev);
    cuDeviceGetName(name: *mut u8, len: i32, dev: i32): DeviceQuery on dev => device::name(name, len, dev);
    cuDeviceTotalMem_v2(bytes: Out<usize>, dev: i32): DeviceQuery on dev => device::total_memory(bytes, dev);

    cuDevicePrimaryCtxRetain(out: Out<Handle>, dev: i32): Other on dev => context::retain_primary(out, dev);
    cuDevicePrimaryCtxRelease_v2(dev: i32): Other on dev => context::release_primary(dev);
    cuDevicePrimaryCtxReset_v2(dev: i32): Other on dev => context::reset_primary(dev);
    cuCtxCreate_v2(out: Out<Handle>, _flags: u32, dev: i32): Other on dev => context::create(out, dev);
    cuCtxCreate_v3(out: Out<Handle>, _params: usize, _count: i32, _flags: u32, dev: i32): Other on dev
        => context::create(out, dev);
    cuCtxCreate_v4(out: Out<Handle>, _params: usize, _flags: u32, dev: i32): Other on dev => context::create(out, dev);
    cuCtxDestroy_v2(ctx: Handle): Other => context::destroy(ctx);
    cuCtxGetCurrent(out: Out<Handle>): Other => context::get_current(out);
    cuCtxSetCurrent(ctx: Handle): Other => context::set_current(ctx);
    cuCtxGetId(ctx: Handle, id: Out<u64>): Other => context::id(ctx, id);
    cuCtxGetDevice(out: Out<i32>): Other => context::device(out);
    cuCtxGetDevResource(ctx: Handle, out: Out<SmResource>, kind: u32): ContextResource => context::resource(ctx, out, kind);
    cuCtxSynchronize(): Synchronize => context::synchronize();

    cuModuleLoadData(out: Out<Handle>, image: *const u8): ModuleLoad => module::load(out, image, &mut String::new());
    cuModuleLoadDataEx(out: Out<Handle>, image: *const u8, count: u32, options: *const u32, values: *mut *mut u8): ModuleLoad
        => module::load_with_options(out, image, count, options, values);
    cuModuleGetLoadingMode(mode: Out<u32>): Other => mode.set(if RELEASE.loads_eagerly { 1 } else { 2 });
    cuModuleUnload(handle: Handle): ModuleUnload => module::unload(handle);
    cuModuleGetFunction(out: Out<Handle>, handle: Handle, name: Text): GetFunction => module::function(out, handle, name);
    cuModuleGetGlobal_v2(address: Out<u64>, size: Out<usize>, handle: Handle, name: Text): Other => module::variable(address, size, handle, name);
    cuFuncGetModule(out: Out<Handle>, f: Handle): Other => module::of_function(out, f);
    cuModuleGetFunctionCount(count: Out<u32>, handle: Handle): Other => module::function_count(count, handle);
    cuModuleEnumerateFunctions(out: *mut Handle, count: u32, handle: Handle): Other => module::functions(out, count, handle);

    cuFuncGetAttribute(value: Out<i32>, id: u32, f: Handle): FunctionQuery => function::attribute(value, id, f);
    cuFuncSetAttribute(f: Handle, id: u32, value: i32): SetAttribute => function::set_attribute(f, id, value);
    cuFuncGetName(name: Out<*const u8>, f: Handle): FunctionQuery => function::name(name, f);
    cuFuncGetParamInfo(f: Handle, index: usize, offset: Out<usize>, size: Out<usize>): FunctionQuery
        => function::param(f, index, offset, size);

    cuOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, f: Handle, callback: SmemCallback, smem: usize, limit: i32): BestBlock
        => query::best_block(grid, block, f, callback, smem, limit);
    cuOccupancyMaxPotentialBlockSizeWithFlags(grid: Out<u32>, block: Out<u32>, f: Handle, callback: SmemCallback, smem: usize, limit: i32, _flags: u32): BestBlock
        => query::best_block(grid, block, f, callback, smem, limit);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<u32>, f: Handle, block: i32, smem: usize): ActiveBlocks
        => query::active_blocks(out, f, block, smem);
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<u32>, f: Handle, block: i32, smem: usize, _flags: u32): ActiveBlocks
        => query::active_blocks(out, f, block, smem);
    cuOccupancyAvailableDynamicSMemPerBlock(out: Out<usize>, f: Handle, blocks: i32, block: i32): AvailableSmem
        => query::available_smem(out, f, blocks, block);
    cuOccupancyMaxActiveClusters(out: Out<u32>, f: Handle, config: Config<'_>): ActiveClusters
        => query::active_clusters(out, f, config);
    cuOccupancyMaxPotentialClusterSize(out: Out<u32>, f: Handle, config: Config<'_>): LargestCluster
        => query::largest_cluster(out, f, config);

    cuLaunchKernelEx(config: Config<'_>, f: Handle, params: Params, _extra: usize): Launch => launch::configured(config, f, params);
    cuLaunchKernel(f: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, smem: u32, on: Handle, params: Params, _extra: usize): Launch
        => launch::plain(f, [gx, gy, gz], [bx, by, bz], smem, on, params, false);
    cuLaunchCooperativeKernel(f: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, smem: u32, on: Handle, params: Params): Launch
        => launch::plain(f, [gx, gy, gz], [bx, by, bz], smem, on, params, true);

    cuStreamCreate(out: Out<Handle>, _flags: u32): StreamCreate => stream::create(out);
    cuStreamCreateWithPriority(out: Out<Handle>, _flags: u32, _priority: i32): StreamCreate => stream::create(out);
    cuStreamDestroy_v2(on: Handle): Other => stream::destroy(on);
    cuStreamSynchronize(on: Handle): Synchronize => stream::synchronize(on);
    cuLaunchHostFunc(on: Handle, function: unsafe extern "C" fn(usize), data: usize): Other => stream::call_when_done(on, (function, data));
    cuStreamGetCtx(on: Handle, out: Out<Handle>): Other => stream::context(on, out);
    // No stream here has an attribute.
    cuStreamGetAttribute(_on: Handle, _id: u32, value: Out<[u32; 16]>): Other => value.set([0; 16]);
    cuStreamCopyAttributes(_to: Handle, _from: Handle): Other => Ok(());
    cuStreamIsCapturing(on: Handle, status: Out<u32>): Other => stream::capture_status(on, status);
    cuStreamBeginCapture_v2(on: Handle, mode: u32): BeginCapture => stream::begin_capture(on, mode);
    cuStreamEndCapture(on: Handle, out: Out<Handle>): Other => stream::end_capture(on, out);
    cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>): Other => stream::exchange_capture_mode(mode);

    cuEventCreate(out: Out<Handle>, flags: u32): EventCreate => event::create(out, flags);
    cuEventDestroy_v2(handle: Handle): Other => event::destroy(handle);
    cuEventRecord(handle: Handle, on: Handle): Record => event::record(handle, on);
    cuStreamWaitEvent(on: Handle, handle: Handle, _flags: u32): Wait => event::wait(on, handle);
    cuEventQuery(handle: Handle): Other => event::synchronize(handle);
    cuEventSynchronize(handle: Handle): Synchronize => event::synchronize(handle);
    cuEventElapsedTime(ms: Out<f32>, start: Handle, end: Handle): Elapsed => event::elapsed(ms, start, end);
    cuEventElapsedTime_v2(ms: Out<f32>, start: Handle, end: Handle): Elapsed => event::elapsed(ms, start, end);

    cuGraphCreate(out: Out<Handle>, _flags: u32): Other => graph::create(out);
    cuGraphAddKernelNode_v2(out: Out<Handle>, handle: Handle, parents: *const Handle, count: usize, kernel: Option<&KernelParams>): AddNode
        => graph::add_kernel(out, handle, parents, count, kernel);
    cuGraphAddChildGraphNode(out: Out<Handle>, handle: Handle, parents: *const Handle, count: usize, child: Handle): AddNode
        => graph::add_child(out, handle, parents, count, child);
    cuGraphExecChildGraphNodeSetParams(handle: Handle, node: Handle, child: Handle): UpdateNode => graph::update_child(handle, node, child);
    cuGraphGetNodes(handle: Handle, nodes: *mut Handle, count: Out<usize>): Other => graph::list_nodes(handle, nodes, count);
    cuGraphNodeGetType(node: Handle, kind: Out<u32>): Other => kind.set(graph::node_type(node)?);
    cuGraphKernelNodeGetParams_v2(node: Handle, function: Out<Handle>): Other => function.set(graph::node_function(node)?);
    cuGraphKernelNodeGetAttribute(node: Handle, id: u32, value: Out<[u32; 3]>): Other => value.set(graph::node_attribute(node, id)?);
    cuGraphAddDependencies_v2(handle: Handle, from: Option<&Handle>, to: Option<&Handle>, data: Option<&[u8; 8]>, count: usize): Other
        => graph::add_edge(handle, from.zip(to), data, count);
    cuGraphKernelNodeSetAttribute(node: Handle, id: u32, value: Option<&LaunchAttributeValue>): Other => graph::set_attribute(node, id, value);
    cuGraphExecKernelNodeSetParams_v2(handle: Handle, node: Handle, kernel: Option<&KernelParams>): UpdateNode
        => graph::update(handle, node, kernel);
    cuGraphInstantiateWithFlags(out: Out<Handle>, handle: Handle, _flags: u64): Instantiate => graph::instantiate(out, handle);
    cuGraphUpload(handle: Handle, on: Handle): Other => graph::upload(handle, on);
    cuGraphLaunch(handle: Handle, on: Handle): GraphLaunch => graph::launch(handle, on);
    cuGraphDestroy(handle: Handle): Other => graph::destroy(handle, graph::Stage::Captured);
    cuGraphExecDestroy(handle: Handle): Other => graph::destroy(handle, graph::Stage::Executable);

    cuTensorMapEncodeTiled(out: Out<[u64; 16]>, element: u32, rank: u32, address: u64, dims: *const u64, strides: *const u64, tile: *const u32, _steps: usize, _interleave: u32, swizzle: u32, _promotion: u32, fill: u32): EncodeMap
        => memory::encode_map(out, address, [element, rank, swizzle, fill], dims, strides, tile);

    cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>): Other => memory::info(free, total);
    cuMemAlloc_v2(out: Out<u64>, len: usize): Alloc => memory::alloc(out, len);
    cuMemAllocManaged(out: Out<u64>, len: usize, _flags: u32): Alloc => memory::alloc(out, len);
    cuMemAllocAsync(out: Out<u64>, len: usize, on: Handle): Alloc => memory::alloc_async(out, len, on);
    cuMemHostAlloc(out: Out<u64>, len: usize, _flags: u32): Alloc => memory::alloc(out, len);
    cuMemHostRegister_v2(host: u64, len: usize, _flags: u32): Alloc => memory::register(host, len);
    cuMemHostGetDevicePointer_v2(out: Out<u64>, host: u64, _flags: u32): Other => out.set(host);
    cuMemFreeHost(address: u64): Free => memory::free(address);
    cuMemFree_v2(address: u64): Free => memory::free(address);
    cuMemFreeAsync(address: u64, _on: Handle): Free => memory::free(address);
    cuStreamAttachMemAsync(on: Handle, address: u64, len: usize, _flags: u32): Other => memory::attach(on, address, len);
    cuMemsetD8Async(to: u64, byte: u8, len: usize, on: Handle): Copy => memory::fill(to, byte, len, on);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, on: Handle): Copy => memory::copy(to, from, len, on);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, len: usize, on: Handle): Copy => memory::upload(to, from, len, on);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, len: usize, on: Handle): Copy => memory::download(to, from, len, on);
}
