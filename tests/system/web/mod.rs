//! The pages, in a real browser.

mod addin;
mod board;
mod console;
mod newcomer;
mod shared;
