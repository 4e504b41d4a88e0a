mod differential;
mod support;
