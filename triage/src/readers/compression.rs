//! The compressors that logs and systemd's cores come in.

use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// How much a decoder may hold of what came before. It is what zstd itself allows, and twice xz's largest preset.
const WINDOW_BYTES: usize = 128 << 20;
const ZSTD_BLOCK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    Gzip,
    Lz4,
    Xz,
    Zstd,
}

impl Compression {
    /// Of a file that starts with `head`.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some(Self::Lz4),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // pzstd starts with a frame to skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn undo(self, input: impl BufRead + 'static) -> Box<dyn Read> {
        let (name, decoder): (_, Box<dyn Read>) = match self {
            Self::Gzip => ("gzip", Box::new(flate2::bufread::MultiGzDecoder::new(input))),
            Self::Lz4 => ("lz4", Box::new(lz4_flex::frame::FrameDecoder::new(input))),
            Self::Xz => (
                "xz",
                Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, (WINDOW_BYTES >> 10) as u32)),
            ),
            Self::Zstd => ("zstd", Box::new(ZstdFrames { input, frame: FrameDecoder::new() })),
        };
        Box::new(Decoder { name, decoder })
    }
}

/// Puts a decoder's errors, such as "failed to fill whole buffer", in a user's terms.
struct Decoder {
    name: &'static str,
    decoder: Box<dyn Read>,
}

impl Read for Decoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error: io::Error| {
            let problem = match error.kind() {
                ErrorKind::OutOfMemory => format!("needs over {} MiB; unpack it first", WINDOW_BYTES >> 20),
                _ => format!("is cut or damaged ({error})"),
            };
            io::Error::new(error.kind(), format!("its {} compression {problem}", self.name))
        };
        self.decoder.read(buffer).map_err(explain)
    }
}

/// Ends in an error if there is more than its limit.
pub struct Bounded<R> {
    unpacked: io::Take<R>,
    gibibytes: u64,
}

impl<R: Read> Bounded<R> {
    pub fn new(unpacked: R, gibibytes: u64) -> Self {
        Self { unpacked: unpacked.take(gibibytes << 30), gibibytes }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unpacked.limit() == 0 && self.unpacked.get_mut().read(&mut [0])? > 0 {
            let problem =
                format!("only its first {} GiB were unpacked; pipe it in to read all", self.gibibytes);
            return Err(io::Error::other(problem));
        }
        self.unpacked.read(buffer)
    }
}

/// ruzstd's own reader stops after one frame.
struct ZstdFrames<R> {
    input: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Nothing comes out until the window is full, and ruzstd sets no limit to a first frame's.
        let mut held = 0;
        while self.frame.can_collect() == 0 {
            if held > WINDOW_BYTES {
                return Err(ErrorKind::OutOfMemory.into());
            } else if !self.frame.is_finished() {
                held += ZSTD_BLOCK_BYTES;
                self.frame
                    .decode_blocks(&mut self.input, BlockDecodingStrategy::UptoBytes(ZSTD_BLOCK_BYTES))
                    .map_err(io::Error::other)?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                // A used decoder would set a lower limit of its own.
                (self.frame, held) = (FrameDecoder::new(), 0);
                match self.frame.reset(&mut self.input) {
                    Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                        length,
                        ..
                    })) => {
                        io::copy(&mut self.input.by_ref().take(length.into()), &mut io::sink())?;
                    }
                    outcome => outcome.map_err(io::Error::other)?,
                }
            }
        }
        self.frame.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_goes_past_the_bound_is_an_error() {
        let read = |bytes| io::copy(&mut Bounded::new(io::repeat(0).take(bytes), 1), &mut io::sink());
        assert_eq!(read(1 << 30).unwrap(), 1 << 30);
        assert!(read(u64::MAX).unwrap_err().to_string().starts_with("only its first 1 GiB"));
    }
}
