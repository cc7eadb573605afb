//! Modules, and finding their functions.

use std::collections::HashMap;

use occ_image::body::{self, ItemKind, Space};
use occ_image::fatbin;

use super::function::Function;
use crate::abi::{Error, Handle, Out, Result, Text, require, write_text};
use crate::jit;
use crate::world::{Owner, World, world};

pub(crate) struct Module {
    pub owner: Owner,
    image: Box<[u8]>,
    functions: Vec<Function>,
    /// The size of each `.global` and `.const` variable, and its address once that has been asked for.
    variables: HashMap<String, (usize, Option<u64>)>,
}

/// Module handles are this far apart, and their functions' handles lie between them.
const SPACING: usize = 1 << 16;

fn function_handle(module: Handle, index: usize) -> Handle {
    module + 1 + index
}

impl World {
    fn module(&self, handle: Handle) -> Result<&Module> {
        self.modules.get(&handle).ok_or(Error::InvalidHandle)
    }

    /// A function of any live context.
    pub(crate) fn function(&mut self, handle: Handle) -> Result<&mut Function> {
        let module = self.modules.get_mut(&(handle - handle % SPACING));
        let index = (handle % SPACING).checked_sub(1);
        let function = module
            .zip(index)
            .and_then(|(module, n)| module.functions.get_mut(n));
        function.ok_or(Error::InvalidHandle)
    }

    /// What the module of a function was loaded from.
    pub(crate) fn image_of(&self, function: Handle) -> Result<&[u8]> {
        Ok(&self.module(function - function % SPACING)?.image)
    }

    /// A function, which must belong to this thread's context.
    pub(crate) fn current_function(&mut self, handle: Handle) -> Result<&mut Function> {
        let current = self.current()?;
        let function = self.function(handle)?;
        require(function.owner == current, Error::InvalidHandle)?;
        Ok(function)
    }

    fn module_handle(&mut self, device: usize) -> Handle {
        if !self.devices[device].reuses_module_handles {
            return self.fresh_handle() * SPACING;
        }
        // Far above the unique handles, and apart for each device.
        let mut handle = (1 << 60) + (device << 40);
        while self.modules.contains_key(&handle) {
            handle += SPACING;
        }
        handle
    }
}

/// # Safety
/// `image` is null or as [`jit::bytes_at`] asks.
pub(crate) unsafe fn load(out: Out<Handle>, image: *const u8, log: &mut String) -> Result {
    require(!image.is_null(), Error::InvalidValue)?;
    let mut world = world();
    let owner = world.current()?;
    let device = &world.devices[owner.device];
    // SAFETY: the caller's promise.
    let bytes = unsafe { jit::bytes_at(image) };
    let entries = jit::compile(bytes, device, log)?;
    let functions = entries
        .into_iter()
        .map(|entry| Function::new(entry, owner, device))
        .collect();
    let handle = world.module_handle(owner.device);
    let source = fatbin::Source::of(bytes, None).ok();
    let variables = body::Module::parse(source.as_ref().map_or(bytes, |it| &it.ptx))
        .map(variables)
        .unwrap_or_default();
    world.modules.insert(
        handle,
        Module {
            owner,
            image: bytes.into(),
            functions,
            variables,
        },
    );
    out.set(handle)
}

fn variables(ptx: body::Module) -> HashMap<String, (usize, Option<u64>)> {
    let items = ptx.items().iter().enumerate();
    let sized = items.filter_map(|(index, item)| match &item.kind {
        ItemKind::Variable(it) if matches!(it.space, Space::Global | Space::Const) => {
            Some((ptx.name(index).to_owned(), (it.size?, None)))
        }
        _ => None,
    });
    sized.collect()
}

/// Only PTX, also in a fatbin, has variables here, and they start as zeros whatever their initializers say.
pub(crate) fn variable(address: Out<u64>, size: Out<usize>, handle: Handle, name: Text) -> Result {
    let world = &mut *world();
    let module = world.modules.get_mut(&handle).ok_or(Error::InvalidHandle)?;
    let (len, place) = module
        .variables
        .get_mut(name.get()?)
        .ok_or(Error::NotFound)?;
    let start = match *place {
        Some(start) => start,
        None => {
            let start = world.memory.allocate(module.owner, *len)?;
            world.memory.bytes(start, *len)?.fill(0);
            *place.insert(start)
        }
    };
    address.set(start)?;
    size.set(*len)
}

pub(crate) fn of_function(out: Out<Handle>, function: Handle) -> Result {
    world().function(function)?;
    out.set(function - function % SPACING)
}

/// # Safety
/// As [`load`]; also, `options` and `values` each hold `count` items, and an error log has room
/// for the size given with it.
pub(crate) unsafe fn load_with_options(
    out: Out<Handle>,
    image: *const u8,
    count: u32,
    options: *const u32,
    values: *mut *mut u8,
) -> Result {
    const ERROR_LOG_BUFFER: u32 = 5;
    const ERROR_LOG_SIZE: u32 = 6;

    let mut log = String::new();
    // SAFETY: the caller's promises; every index is below `count`.
    unsafe {
        let result = load(out, image, &mut log);
        let value = |option| {
            (0..count as usize)
                .find(|&n| *options.add(n) == option)
                .map(|n| values.add(n))
        };
        if let (Some(buffer), Some(size)) = (value(ERROR_LOG_BUFFER), value(ERROR_LOG_SIZE)) {
            *size = std::ptr::without_provenance_mut(write_text(&log, *buffer, (*size).addr()));
        }
        result
    }
}

pub(crate) fn unload(handle: Handle) -> Result {
    let mut world = world();
    require(
        world.current()? == world.module(handle)?.owner,
        Error::InvalidHandle,
    )?;
    let variables = world.modules.remove(&handle).map(|it| it.variables);
    drop(world);
    let mut addresses = variables
        .into_iter()
        .flatten()
        .filter_map(|(_, (_, at))| at);
    addresses.try_for_each(super::memory::free)
}

pub(crate) fn function(out: Out<Handle>, module: Handle, name: Text) -> Result {
    let name = name.get()?;
    let index = world()
        .module(module)?
        .functions
        .iter()
        .position(|it| it.entry.name == name);
    out.set(function_handle(module, index.ok_or(Error::NotFound)?))
}

pub(crate) fn function_count(out: Out<u32>, module: Handle) -> Result {
    out.set(world().module(module)?.functions.len() as u32)
}

/// # Safety
/// `out` is valid for writing `count` handles.
pub(crate) unsafe fn functions(out: *mut Handle, count: u32, module: Handle) -> Result {
    for index in 0..world().module(module)?.functions.len().min(count as usize) {
        // SAFETY: `index < count`.
        unsafe { out.add(index).write(function_handle(module, index)) };
    }
    Ok(())
}
