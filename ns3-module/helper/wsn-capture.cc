// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-capture.h"

#include "ns3/trace-helper.h"

namespace ns3::wsn
{

namespace
{

constexpr uint32_t LINKTYPE_IEEE802_15_4_TAP = 283;

void
Append(Bytes& bytes, uint64_t value, size_t size)
{
    for (; size > 0; --size, value >>= 8)
    {
        bytes.push_back(value);
    }
}

/// The frame check sequence: the ITU-T's CRC-16, lowest bit first.
uint16_t
GetFcs(ByteView bytes)
{
    uint16_t crc = 0;
    for (const uint8_t byte : bytes)
    {
        crc ^= byte;
        for (int bit = 0; bit < 8; ++bit)
        {
            crc = crc >> 1 ^ (crc & 1) * 0x8408;
        }
    }
    return crc;
}

} // namespace

Capture::Capture(const std::string& path, Medium& medium, bool slotted)
    : m_slotted(slotted)
{
    m_file->Open(path, std::ios::out);
    m_file->Init(slotted ? LINKTYPE_IEEE802_15_4_TAP : uint32_t(PcapHelper::DLT_IEEE802_15_4));
    for (const char* source : {"TxBegin", "CopyBegin"})
    {
        medium.TraceConnectWithoutContext(source, MakeCallback(&Capture::Write, this));
    }
}

void
Capture::Write(const Transmission& frame)
{
    // ns-3 aborts on writing to a file that has failed.
    if (frame.train || m_file->Fail())
    {
        return;
    }
    Bytes record;
    if (m_slotted)
    {
        // The TAP header's length, and then the type, length and value of each of its fields.
        Append(record, 32 << 16, 4);
        Append(record, 0 | 1 << 16 | uint64_t(1) << 32, 8); // A checksum of 16 bits.
        Append(record, 3 | 3 << 16 | uint64_t(frame.channel) << 32, 8);
        Append(record, 7 | 8 << 16, 4);
        Append(record, frame.tag.asn, 8);
    }
    const ByteView checked = frame.GetPsdu().first(frame.GetPsdu().size() - 2);
    record.insert(record.end(), checked.begin(), checked.end());
    Append(record, GetFcs(checked), 2);
    m_file->Write(Simulator::Now(), record.data(), record.size());
}

bool
Capture::Close()
{
    m_file->Close();
    return !m_file->Fail();
}

} // namespace ns3::wsn
