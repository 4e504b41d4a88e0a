//! Reading one raw LZ4 block as a stream. The crates can only unpack a whole block, which may be hundreds of megabytes.

use std::io::{self, Read};

/// How far back a match can reach.
const WINDOW: usize = 1 << 16;
const CHUNK: usize = 1 << 18;
/// A short copy always moves this many bytes, which is faster than an exact one. The next copy overwrites the excess.
const STRIDE: usize = 32;

pub struct Lz4Stream<'a> {
    input: &'a [u8],
    buffer: Vec<u8>,
    /// The part of `buffer` that is unpacked and not yet read.
    unread: std::ops::Range<usize>,
    /// The rest of the current sequence. It has literals, and then a match whose length starts in the token.
    literals: usize,
    token: Option<u8>,
    distance: usize,
    matched: usize,
}

impl<'a> Lz4Stream<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self {
            input,
            buffer: vec![0; WINDOW + CHUNK + STRIDE],
            unread: 0..0,
            literals: 0,
            token: None,
            distance: 0,
            matched: 0,
        }
    }

    fn byte(&mut self) -> Option<usize> {
        self.input.split_off_first().map(|&byte| byte.into())
    }

    /// Reads a length. If its nibble is 15, each following byte is added, up to the first that is not 255.
    fn length(&mut self, nibble: u8) -> Option<usize> {
        let (mut length, mut goes_on) = (usize::from(nibble), nibble == 15);
        while goes_on {
            let more = self.byte()?;
            (length, goes_on) = (length + more, more == 255);
        }
        Some(length)
    }

    /// Unpacks the next chunk into the buffer, behind the last window. Returns `None` if the block is corrupt.
    fn refill(&mut self) -> Option<()> {
        let kept = self.unread.end.min(WINDOW);
        self.buffer.copy_within(self.unread.end - kept..self.unread.end, 0);
        let mut end = kept;
        while end < WINDOW + CHUNK && (self.literals > 0 || self.matched > 0 || !self.input.is_empty()) {
            if self.literals == 0 && self.matched == 0 && self.token.is_none() {
                let token = self.byte()? as u8;
                (self.literals, self.token) = (self.length(token >> 4)?, Some(token));
            }
            let count = self.literals.min(WINDOW + CHUNK - end);
            match self.input.first_chunk::<STRIDE>() {
                Some(stride) if count <= STRIDE => self.buffer[end..end + STRIDE].copy_from_slice(stride),
                _ => self.buffer[end..end + count].copy_from_slice(self.input.get(..count)?),
            }
            self.input = &self.input[count..];
            self.literals -= count;
            end += count;
            // The match follows the literals. The last sequence has none.
            if self.literals == 0
                && let Some(token) = self.token.take()
                && !self.input.is_empty()
            {
                self.distance = self.byte()? | self.byte()? << 8;
                if self.distance == 0 {
                    return None;
                }
                self.matched = self.length(token & 15)? + 4;
            }
            end = self.copy_match(end)?;
        }
        self.unread = kept..end;
        Some(())
    }

    /// Copies as much of the current match to `end` as the buffer has room for. Returns the new end.
    fn copy_match(&mut self, mut end: usize) -> Option<usize> {
        let count = self.matched.min(WINDOW + CHUNK - end);
        let (from, stop) = (end.checked_sub(if count > 0 { self.distance } else { 0 })?, end + count);
        if count <= STRIDE.min(self.distance) {
            self.buffer.copy_within(from..from + STRIDE, end);
            end = stop;
        }
        // A match that overlaps its own output repeats it, so each pass can copy twice as much.
        while end < stop {
            let step = (stop - end).min(end - from);
            self.buffer.copy_within(from..from + step, end);
            end += step;
        }
        self.matched -= count;
        Some(end)
    }
}

impl Read for Lz4Stream<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.refill().ok_or_else(|| io::Error::other("an LZ4 image does not unpack"))?;
        }
        let count = (&self.buffer[self.unread.clone()]).read(output)?;
        self.unread.start += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streamed(block: &[u8]) -> io::Result<Vec<u8>> {
        let mut output = Vec::new();
        Lz4Stream::new(block).read_to_end(&mut output).map(|_| output)
    }

    /// Noise, runs and repeats, from one byte to several chunks long.
    fn sample(rng: &mut fastrand::Rng, longest: usize) -> Vec<u8> {
        let mut data = vec![rng.u8(..)];
        for _ in 0..40 {
            let (scale, distance) = (rng.usize(1..=longest.ilog2() as usize), rng.usize(1..=data.len().min(WINDOW)));
            let (is_noise, distance) = (rng.bool(), if rng.bool() { distance } else { 1 + (distance - 1) % 40 });
            (0..rng.usize(..1 << scale))
                .for_each(|_| data.push(if is_noise { rng.u8(..) } else { data[data.len() - distance] }));
        }
        data
    }

    #[test]
    fn it_unpacks_what_the_crate_packs() {
        for seed in 0..60 {
            let data = sample(&mut fastrand::Rng::with_seed(seed), 4 * CHUNK);
            assert!(streamed(&lz4_flex::block::compress(&data)).unwrap() == data, "seed {seed}");
        }
    }

    #[test]
    fn it_agrees_with_the_crate_on_damaged_blocks() {
        let mut refused = 0;
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut block = lz4_flex::block::compress(&sample(&mut rng, 64));
            let at = rng.usize(..block.len());
            block[at] = rng.u8(..);
            let ours = streamed(&block).ok();
            refused += usize::from(ours.is_none());
            if let Ok(theirs) = lz4_flex::block::decompress(&block, 255 * block.len()) {
                assert!(ours == Some(theirs), "seed {seed}");
            }
        }
        assert!(refused > 100);
    }
}
