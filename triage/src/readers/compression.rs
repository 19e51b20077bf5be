//! The compressors that logs and systemd's cores come in.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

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
            Self::Xz => ("xz", Box::new(lzma_rust2::XzReader::new(input, true))),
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
            io::Error::new(error.kind(), format!("its {} compression is cut or damaged ({error})", self.name))
        };
        self.decoder.read(buffer).map_err(explain)
    }
}

/// ruzstd's own reader stops after one frame.
struct ZstdFrames<R> {
    input: R,
    frame: FrameDecoder,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                self.frame
                    .decode_blocks(&mut self.input, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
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
